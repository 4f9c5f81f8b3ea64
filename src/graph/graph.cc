#include "graph/graph.h"

#include <utility>

namespace ortolan {
namespace {

void follow_replacements(std::vector<Value*>& values) {
  for (Value*& value : values) {
    while (value != nullptr && value->replacement != nullptr) value = value->replacement;
  }
}

/// A use that was counted on a replaced value would be lost to its replacement.
void acquire(std::vector<Value*>& values) {
  follow_replacements(values);
  for (Value* value : values) {
    if (value != nullptr) ++value->use_count;
  }
}

}  // namespace

void Value::drop_weights() {
  read_data = nullptr;
  if (info.data.element_count() > kMostFollowedElements) info.data = {};
}

Inputs Node::input_infos() const {
  SmallVector<const TensorInfo*> infos;
  for (const Value* input : inputs) infos.push_back(input == nullptr ? nullptr : &input->info);
  return Inputs(std::move(infos));
}

std::string to_string(const Node& node) {
  if (!node.name.empty()) return text("{} node '{}'", node.type, node.name);
  return text("the {} node that makes '{}'", node.type, node.output().name);
}

void fail_at(const Node& node, const Inputs& inputs, const Error& error) {
  if (node.origin) fail_at(*node.origin, node.origin->input_infos(), error);
  constexpr size_t kMostListed = 12;
  const size_t count = inputs.count() - node.capture_count;
  std::string message = text("{}: {}", node, error.what());
  for (size_t index = 0; index < std::min(count, kMostListed); ++index) {
    if (inputs.has(index))
      message += text("\n  input {}: '{}' {}", index, node.inputs[index]->name, inputs.info(index));
  }
  if (count > kMostListed) message += text("\n  and {} more inputs", count - kMostListed);
  throw Error(error.kind(), message);
}

Value& Graph::add_value(std::string name) {
  Value& value = values_.emplace_back();
  value.name = std::move(name);
  value.id = values_.size() - 1;
  return value;
}

Value& Graph::add_constant(std::string name, Tensor data) {
  Value& value = add_value(std::move(name));
  value.info = TensorInfo::of(std::move(data));
  return value;
}

void Graph::add_output(Value& value) {
  ++value.use_count;
  outputs_.push_back(&value);
}

Node& Graph::add_node(Node node) {
  Node& added = *nodes_.insert(insertion_point_.value_or(nodes_.end()), std::move(node));
  acquire(added.inputs);
  for (Value* output : added.outputs) output->producer = &added;
  return added;
}

void Graph::edit(FunctionRef<void(Node&)> visit) {
  for (auto node = nodes_.begin(); node != nodes_.end(); ++node) {
    insertion_point_ = std::next(node);
    follow_replacements(node->inputs);
    release(remove_if_unused(&*node));
    if (node->op) visit(*node);
  }
  insertion_point_.reset();
  follow_replacements(outputs_);
  nodes_.remove_if([](const Node& node) { return !node.op; });
}

void Graph::redefine(Node& node, std::string type, OperatorPtr op, std::vector<Value*> inputs) {
  node.type = std::move(type);
  node.op = std::move(op);
  acquire(inputs);
  release(std::exchange(node.inputs, std::move(inputs)));
}

void Graph::replace(Value& value, Value& replacement) {
  value.replacement = &replacement;
  replacement.use_count += std::exchange(value.use_count, 0);
  release(remove_if_unused(value.producer));
}

void Graph::fold(Node& node, std::vector<Tensor> outputs) {
  for (size_t index = 0; index < outputs.size(); ++index) {
    node.outputs[index]->info = TensorInfo::of(std::move(outputs[index]));
    node.outputs[index]->producer = nullptr;
  }
  node.op = nullptr;
  release(std::exchange(node.inputs, {}));
}

void Graph::release(std::vector<Value*> values) {
  while (!values.empty()) {
    Value* value = values.back();
    values.pop_back();
    if (value == nullptr || --value->use_count > 0) continue;
    value->drop_weights();
    for (Value* input : remove_if_unused(value->producer)) values.push_back(input);
  }
}

/// Returns the inputs that the node no longer uses.
std::vector<Value*> Graph::remove_if_unused(Node* node) {
  const auto is_used = [](const Value* output) { return output->use_count > 0; };
  if (node == nullptr || !node->op || std::ranges::any_of(node->outputs, is_used)) return {};
  node->op = nullptr;
  for (Value* output : node->outputs) output->producer = nullptr;
  return std::exchange(node->inputs, {});
}

}  // namespace ortolan
