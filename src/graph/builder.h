// Writing an operator as a composition of others, in a notation close to its specification:
//
//   void softsign(Builder& node) { node.set_output(node.input(0) / (op("Abs", {node.input(0)}) + 1)); }
//
// It runs at load. Every node that it adds is inferred at once, so types, and mostly ranks, can be asked for.
#pragma once

#include <variant>

#include "graph/registry.h"

namespace ortolan {

class Lowering;

/// A value in a composition; false if it stands for an omitted input.
class Expr {
 public:
  Expr() = default;
  Expr(Builder& builder, Value* value) : builder_(&builder), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  Builder& builder() const { return *builder_; }
  Value& value() const;
  const TensorInfo& info() const { return value().info; }
  DataType type() const { return info().type; }

  /// These throw if it is not known at load.
  int64_t rank() const;
  int64_t fixed_size(int64_t axis) const;

  /// Perhaps unknown.
  Dim dim(int64_t axis) const;

 private:
  Builder* builder_ = nullptr;
  Value* value_ = nullptr;
};

/// An input of a new node. A plain number becomes a constant of the type of the node's last Expr.
class Argument {
 public:
  Argument() = default;
  Argument(Expr expr) : value_(expr) {}
  Argument(Tensor constant) : value_(std::move(constant)) {}
  Argument(const Ints& list) : value_(tensor_of(list)) {}

  template <class Number>
  Argument(Number number)
    requires std::is_arithmetic_v<Number>
      : value_(Tensor({}, {number})), is_number_(true) {}

  const Expr* expr() const { return std::get_if<Expr>(&value_); }

  /// `type` is that which a plain number takes.
  Expr resolve(Builder& builder, DataType type) const;

 private:
  std::variant<Expr, Tensor> value_;
  bool is_number_ = false;
};

using Arguments = std::vector<Argument>;

/// The node being composed.
class Builder {
 public:
  Builder(Lowering& lowering, const Node& node);

  /// Runs a composition, giving any error the name of the node.
  void build(FunctionRef<void()> composition);
  const std::vector<Value*>& results() const { return results_; }

  const Node& node() const { return node_; }
  const Attributes& attributes() const { return *node_.attributes; }
  size_t input_count() const { return node_.inputs.size() - node_.capture_count; }
  Expr input(size_t index) { return {*this, index < input_count() ? node_.inputs[index] : nullptr}; }
  Arguments arguments();
  size_t output_count() const { return results_.size(); }
  bool wants_output(size_t index) const {
    return index < output_count() && (node_.outputs[index]->use_count > 0 || node_.outputs[index]->is_wanted);
  }

  /// Outputs that the node lacks are passed over.
  void set_output(const Expr& result, size_t index = 0);
  void set_outputs(const std::vector<Expr>& results);

  Expr constant(Tensor value);

  std::vector<Expr> add(const std::string& type, const Arguments& inputs, Attributes attributes, size_t output_count);

  /// Adds an operator that is not in the registry.
  std::vector<Expr> add(OperatorPtr op, const std::vector<Expr>& inputs, size_t output_count = 1);

  /// Gives `node` new outputs, and adds it.
  std::vector<Expr> emit(Node node, size_t output_count);

  /// What the node's subgraphs read from outside, apart from constants. A body takes these after its own inputs.
  std::vector<Expr> captures();

  BodyPtr compile(const Subgraph& subgraph, const std::vector<TensorInfo>& own_inputs);

  /// Adds the nodes of a subgraph to this graph.
  std::vector<Expr> call(const Subgraph& subgraph, const std::vector<Expr>& own_inputs);

 private:
  std::vector<Expr> exprs(const std::vector<Value*>& values);

  template <class Action>
  auto with_named_errors(Action action);

  Lowering& lowering_;
  const Node& node_;
  std::shared_ptr<const Node> origin_;
  std::vector<Value*> results_;
  size_t first_new_value_;
  bool error_is_named_ = false;
};

/// A new node with one output. At least one argument is an Expr.
Expr op(const std::string& type, const Arguments& inputs, Attributes attributes = {});

Expr cast(const Expr& x, DataType type);

}  // namespace ortolan
