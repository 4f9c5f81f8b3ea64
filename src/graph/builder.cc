#include "graph/builder.h"

#include "graph/lowering.h"

namespace ortolan {
namespace {

Value& copy_constant(const Value& constant, Graph& graph) {
  Value& copy = graph.add_value(constant.name);
  copy.info = constant.info;
  copy.read_data = constant.read_data;
  return copy;
}

/// Copies the nodes of `from` into `graph` through `add`, which returns what stands for a node's outputs.
std::vector<Value*> copy_nodes(const Graph& from, const std::vector<Value*>& inputs, Graph& graph,
                               FunctionRef<std::vector<Value*>(Node)> add) {
  std::vector<Value*> copies(from.values().size());
  for (size_t index = 0; index < inputs.size(); ++index) copies[from.inputs()[index]->id] = inputs[index];
  const auto translate = [&](std::vector<Value*> values) {
    for (Value*& value : values) {
      if (value == nullptr) continue;
      if (copies[value->id] == nullptr) copies[value->id] = &copy_constant(*value, graph);
      value = copies[value->id];
    }
    return values;
  };
  for (const Node& original : from.nodes()) {
    Node node = original;
    node.inputs = translate(node.inputs);
    for (Value*& output : node.outputs) {
      const int use_count = output->use_count;
      output = &graph.add_value(output->name);
      output->is_wanted = use_count > 0;
    }
    const std::vector<Value*> results = add(std::move(node));
    for (size_t index = 0; index < results.size(); ++index) copies[original.outputs[index]->id] = results[index];
  }
  return translate(from.outputs());
}

void require_input_count(const Subgraph& subgraph, size_t count) {
  if (subgraph.own_input_count != count) {
    fail(ErrorKind::InvalidModel, "its subgraph has {} inputs, but needs {}", subgraph.own_input_count, count);
  }
}

}  // namespace

Value& Expr::value() const {
  if (value_ == nullptr) fail(ErrorKind::InvalidModel, "an input that it needs is missing");
  return *value_;
}

int64_t Expr::rank() const {
  if (!info().shape)
    fail(ErrorKind::Unsupported, "the rank of '{}' must be known at load; give the model's inputs their shapes",
         value_->name);
  return std::ssize(*info().shape);
}

Dim Expr::dim(int64_t axis) const {
  return info().shape ? (*info().shape)[resolve_axis(axis, info().shape->size())] : Dim::unknown();
}

int64_t Expr::fixed_size(int64_t axis) const {
  const Dim size = dim(axis);
  if (!size.is_number())
    fail(ErrorKind::Unsupported, "the size of axis {} of '{}' must be known at load", axis, value_->name);
  return size.number();
}

Expr Argument::resolve(Builder& builder, DataType type) const {
  if (const Expr* given = expr()) return *given;
  const auto& tensor = std::get<Tensor>(value_);
  return builder.constant(is_number_ ? tensor.cast(type) : tensor);
}

Builder::Builder(Lowering& lowering, const Node& node)
    : lowering_(lowering),
      node_(node),
      origin_(node.origin),
      results_(node.outputs.size()),
      first_new_value_(lowering.graph().values().size()) {
  if (origin_) return;
  Node origin = node;
  origin.op = nullptr;
  origin.attributes = nullptr;
  origin_ = std::make_shared<Node>(std::move(origin));
}

/// For calls whose errors name a node already.
template <class Action>
auto Builder::with_named_errors(Action action) {
  error_is_named_ = true;
  auto result = action();
  error_is_named_ = false;
  return result;
}

void Builder::build(FunctionRef<void()> composition) {
  try {
    composition();
    for (size_t index = 0; index < output_count(); ++index) {
      if (results_[index] == nullptr && wants_output(index))
        fail(ErrorKind::Unsupported, "output {} is not supported", index);
    }
  } catch (const Error& error) {
    if (error_is_named_) throw;
    fail_at(node_, node_.input_infos(), error);
  }
}

void Builder::set_output(const Expr& result, size_t index) {
  if (index >= output_count() || !result) return;
  results_[index] = &result.value();
  if (result.value().id >= first_new_value_) result.value().name = node_.outputs[index]->name;
}

void Builder::set_outputs(const std::vector<Expr>& results) {
  for (size_t index = 0; index < results.size(); ++index) set_output(results[index], index);
}

Arguments Builder::arguments() {
  Arguments all;
  for (size_t index = 0; index < input_count(); ++index) all.emplace_back(input(index));
  return all;
}

Expr Builder::constant(Tensor value) {
  return {*this, &lowering_.graph().add_constant("a constant", std::move(value))};
}

std::vector<Expr> Builder::exprs(const std::vector<Value*>& values) {
  std::vector<Expr> all;
  for (Value* value : values) all.emplace_back(*this, value);
  return all;
}

std::vector<Expr> Builder::add(const std::string& type, const Arguments& inputs, Attributes attributes,
                               size_t output_count) {
  DataType number_type = DataType::Int64;
  for (const Argument& input : inputs) {
    if (input.expr() != nullptr && *input.expr()) number_type = input.expr()->type();
  }
  Node node{node_.name, type};
  for (const Argument& input : inputs) {
    const Expr expr = input.resolve(*this, number_type);
    node.inputs.push_back(expr ? &expr.value() : nullptr);
  }
  while (!node.inputs.empty() && node.inputs.back() == nullptr) node.inputs.pop_back();
  node.outputs.resize(output_count, &node_.output());
  lowering_.setting().registry.instantiate(node, std::move(attributes));
  return emit(std::move(node), output_count);
}

std::vector<Expr> Builder::add(OperatorPtr op, const std::vector<Expr>& inputs, size_t output_count) {
  Node node{node_.name, node_.type, std::move(op)};
  for (const Expr& input : inputs) node.inputs.push_back(input ? &input.value() : nullptr);
  return emit(std::move(node), output_count);
}

std::vector<Expr> Builder::emit(Node node, size_t output_count) {
  node.origin = origin_;
  node.outputs.resize(output_count);
  for (Value*& output : node.outputs) {
    output = &lowering_.graph().add_value(node_.output().name);
    output->is_wanted = true;
  }
  return exprs(with_named_errors([&] { return lowering_.emit(std::move(node)); }));
}

std::vector<Expr> Builder::captures() {
  std::vector<Value*> values(node_.inputs.begin() + static_cast<int64_t>(input_count()), node_.inputs.end());
  std::erase_if(values, [](const Value* value) { return value->is_constant(); });
  return exprs(values);
}

BodyPtr Builder::compile(const Subgraph& subgraph, const std::vector<TensorInfo>& own_inputs) {
  require_input_count(subgraph, own_inputs.size());
  Graph graph;
  std::vector<Value*> inputs;
  const auto add_input = [&](const TensorInfo& info) {
    Value& input = graph.add_value(subgraph.graph.inputs()[inputs.size()]->name);
    input.info = info.without_symbols();
    graph.add_input(input);
    return &input;
  };
  for (const TensorInfo& info : own_inputs) inputs.push_back(add_input(info));
  for (const Value* outer : std::span(node_.inputs).subspan(input_count())) {
    inputs.push_back(outer->is_constant() ? &copy_constant(*outer, graph) : add_input(outer->info));
  }
  const auto add_node = [&](Node node) { return graph.add_node(std::move(node)).outputs; };
  for (Value* output : copy_nodes(subgraph.graph, inputs, graph, add_node)) graph.add_output(*output);
  return lowering_.setting().compile(std::move(graph));
}

std::vector<Expr> Builder::call(const Subgraph& subgraph, const std::vector<Expr>& own_inputs) {
  require_input_count(subgraph, own_inputs.size());
  std::vector<Value*> inputs;
  for (const Expr& input : own_inputs) inputs.push_back(&input.value());
  inputs.insert(inputs.end(), node_.inputs.begin() + static_cast<int64_t>(input_count()), node_.inputs.end());
  const auto emit_node = [&](Node node) { return lowering_.emit(std::move(node)); };
  return exprs(with_named_errors([&] { return copy_nodes(subgraph.graph, inputs, lowering_.graph(), emit_node); }));
}

Expr op(const std::string& type, const Arguments& inputs, Attributes attributes) {
  const auto given =
      std::ranges::find_if(inputs, [](const Argument& input) { return input.expr() != nullptr && *input.expr(); });
  if (given == inputs.end()) fail(ErrorKind::InvalidModel, "an input that it needs is missing");
  return given->expr()->builder().add(type, inputs, std::move(attributes), 1)[0];
}

Expr cast(const Expr& x, DataType type) {
  return x.type() == type ? x : op("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
}

}  // namespace ortolan
