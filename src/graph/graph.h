#pragma once

#include <deque>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "graph/operator.h"

namespace ortolan {

class Attributes;
struct Node;
struct OperatorEntry;

struct Value {
  bool is_constant() const { return info.data || read_data; }
  std::optional<size_t> rank() const { return info.shape ? std::optional(info.shape->size()) : std::nullopt; }

  /// A constant's elements.
  Tensor load() const { return info.data ? info.data : read_data(); }

  /// Frees a constant that no node reads any more. A small one stays, for explaining errors.
  void drop_weights();

  std::string name;
  size_t id = 0;
  TensorInfo info;

  /// Large weights stay in their file until they are needed, so that only the packed copy takes memory.
  std::function<Tensor()> read_data;

  /// For a float32 value that stands for narrow floats of the model's, their type.
  std::optional<DataType> narrow_type;

  Node* producer = nullptr;
  int use_count = 0;       // Counts graph outputs too.
  bool is_wanted = false;  // Its users are yet to be added.
  Value* replacement = nullptr;
};

struct Node {
  Value& output() const { return *outputs[0]; }
  const std::string& label() const { return name.empty() ? output().name : name; }

  template <class Op>
  const Op* as() const {
    return dynamic_cast<const Op*>(op.get());
  }

  /// The inputs as they are known at load.
  Inputs input_infos() const;

  std::string name;
  std::string type;
  OperatorPtr op;               // Null once the node is removed.
  std::vector<Value*> inputs;   // Null for an omitted one.
  std::vector<Value*> outputs;  // Never null or empty.

  // Until the node is lowered.
  const OperatorEntry* entry = nullptr;
  std::shared_ptr<const Attributes> attributes;
  size_t capture_count = 0;  // The last inputs are what its subgraphs read from outside.

  /// The model's own node, if this one is a part of its composition.
  std::shared_ptr<const Node> origin;
};

/// Such as "Conv node 'stem'".
std::string to_string(const Node& node);

/// `error`, with the node and its inputs named: the one place where that is done.
[[noreturn]] void fail_at(const Node& node, const Inputs& inputs, const Error& error);

template <class Action>
decltype(auto) at_node(const Node& node, const Inputs& inputs, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    fail_at(node, inputs, error);
  }
}

/// Nodes in the order in which they run. Editing keeps use counts true, and removes nodes as they become unused.
class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) = default;

  Value& add_value(std::string name);
  Value& add_constant(std::string name, Tensor data);
  void add_input(Value& value) { inputs_.push_back(&value); }
  void add_output(Value& value);

  /// At the end; or during edit(), so that it is visited after the present node and those already added.
  Node& add_node(Node node);

  const std::vector<Value*>& inputs() const { return inputs_; }
  const std::vector<Value*>& outputs() const { return outputs_; }
  std::deque<Value>& values() { return values_; }
  const std::deque<Value>& values() const { return values_; }
  std::list<Node>& nodes() { return nodes_; }
  const std::list<Node>& nodes() const { return nodes_; }

  /// Visits each node in order. The edits below may be made to that node and to those before it.
  void edit(FunctionRef<void(Node&)> visit);

  /// Makes `node` compute its outputs another way.
  void redefine(Node& node, std::string type, OperatorPtr op, std::vector<Value*> inputs);

  /// Gives all the users of `value` another one.
  void replace(Value& value, Value& replacement);

  /// Turns the node's outputs into constants.
  void fold(Node& node, std::vector<Tensor> outputs);

 private:
  static void release(std::vector<Value*> values);
  static std::vector<Value*> remove_if_unused(Node* node);

  std::deque<Value> values_;  // Never erased, so pointers to them stay good.
  std::list<Node> nodes_;
  std::optional<std::list<Node>::iterator> insertion_point_;
  std::vector<Value*> inputs_;
  std::vector<Value*> outputs_;
};

/// A graph in an attribute. It is never edited, but copied to where it will run. Its own inputs come first, and then
/// one for each capture of its node.
struct Subgraph {
  Graph graph;
  size_t own_input_count = 0;
};

/// A subgraph that is ready to run, on any number of threads at once.
class Body {
 public:
  virtual ~Body() = default;

  /// As far as it is known at load. Its symbols mean nothing outside.
  virtual const TensorInfo& output_info(size_t index) const = 0;

  /// The outputs may share memory with anything, so they must not be written to.
  virtual std::vector<Tensor> run(std::span<const Tensor* const> inputs, Threads threads) const = 0;
};

using BodyPtr = std::shared_ptr<const Body>;

}  // namespace ortolan
