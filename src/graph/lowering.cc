#include "graph/lowering.h"

#include "graph/builder.h"

namespace ortolan {
namespace {

bool should_widen(const Node& node) {
  const auto is_narrow = [](const Value* input) { return input != nullptr && is_narrow_float(input->info.type); };
  return node.entry != nullptr && node.entry->widens && std::ranges::any_of(node.inputs, is_narrow);
}

/// Ours has neither a class nor a composition, while a user's operator of that name has one.
bool is_identity(const Node& node) {
  return node.entry != nullptr && !node.entry->create && !node.entry->composition;
}

}  // namespace

void Lowering::run(FunctionRef<void(Node&)> visit) {
  constexpr size_t kMostListed = 20;
  std::vector<std::string> refusals;
  graph_.edit([](Node&) {});  // Drops what reaches no output, which must not cause errors.
  graph_.edit([&](Node& node) {
    const auto was_refused = [](const Value* input) {
      return input != nullptr && input->info.type == DataType::Undefined;
    };
    if (refusals.size() == kMostListed || std::ranges::any_of(node.inputs, was_refused)) return;
    try {
      const std::vector<Value*> outputs = node.outputs;
      const std::vector<Value*> results = lower(node);
      if (results == outputs) return visit(node);
      for (size_t index = 0; index < outputs.size(); ++index) {
        if (results[index] != nullptr) graph_.replace(*outputs[index], *results[index]);
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
      refusals.emplace_back(error.what());
      for (Value* output : node.outputs) output->info = {};
    }
  });
  if (!refusals.empty()) throw Error(ErrorKind::Unsupported, join(refusals, "\n"));
}

std::vector<Value*> Lowering::emit(Node node) {
  if (is_identity(node)) return node.inputs;
  // A node that turns out to be composed is left unused, and so goes away.
  return lower(graph_.add_node(std::move(node)));
}

std::vector<Value*> Lowering::lower(Node& node) {
  if (is_identity(node)) return node.inputs;
  if (moves_unrounded_values(node)) return compose(node);
  SmallVector<TensorInfo*> outputs;
  for (Value* output : node.outputs) outputs.push_back(&(output->info = {}));
  Inference inference(node.input_infos(), std::move(outputs));
  if (!at_node(node, inference, [&] { return infer_types(node, inference); })) return compose(node);

  node.entry = nullptr;
  node.attributes = nullptr;
  infer_shapes(node, inference);
  return node.outputs;
}

/// False if the node must be composed.
bool Lowering::infer_types(const Node& node, Inference& inference) const {
  for (size_t index = 0; index < inference.count(); ++index) {
    const bool is_refused =
        inference.has(index) && is_collection(inference.type(index)) && !node.op->takes_collections();
    if (is_refused) fail(ErrorKind::InvalidModel, "input {} must be a tensor", index);
  }
  if (node.entry != nullptr && !node.entry->create) return false;
  try {
    node.op->infer_types(inference);
    return true;
  } catch (const Error& error) {
    const bool has_other_way = should_widen(node) || (node.entry != nullptr && node.entry->composition);
    if (error.kind() != ErrorKind::Unsupported || !has_other_way) throw;
    return false;
  }
}

void Lowering::infer_shapes(const Node& node, Inference& inference) {
  try {
    at_node(node, inference, [&] { infer_shapes_and_contents(*node.op, inference); });
  } catch (const Error& error) {
    if (!setting_.is_subgraph || error.kind() != ErrorKind::Computation) throw;
    for (Value* output : node.outputs) output->info.shape.reset();
  }
  for (Value* output : node.outputs) symbols_.name_unknown_axes(*output);
}

std::vector<Value*> Lowering::compose(const Node& node) {
  Builder builder(*this, node);
  builder.build([&] { should_widen(node) ? compose_in_float32(builder, node) : node.entry->composition(builder); });
  return builder.results();
}

/// What `value` was rounded from, or null. The graph is asked, since that may have been replaced or folded by now.
Value* Lowering::unrounded(const Value* value) const {
  return rounded_.contains(value) && value->producer != nullptr ? value->producer->inputs[0] : nullptr;
}

/// Such a node stays in float32 too, so that it does not part the nodes around it.
bool Lowering::moves_unrounded_values(const Node& node) const {
  constexpr std::array kMovers{"Concat", "Flatten", "Reshape", "Resize",    "Shape",
                               "Slice",  "Split",   "Squeeze", "Transpose", "Unsqueeze"};
  return should_widen(node) && std::ranges::count(kMovers, node.type) > 0 && unrounded(node.inputs[0]) != nullptr;
}

/// The same node on float32 inputs. Its results are rounded to the type of its first input, but not for other nodes
/// that come this way.
void Lowering::compose_in_float32(Builder& builder, const Node& node) {
  Node wide = node;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const Expr input = builder.input(index);
    if (!input || !is_narrow_float(input.type())) continue;
    Value* known = unrounded(&input.value());
    wide.inputs[index] = known != nullptr ? known : &cast(input, DataType::Float32).value();
    wide.inputs[index]->narrow_type = input.type();
  }
  const DataType narrow = builder.input(0).type();
  const std::vector<Expr> results = builder.emit(std::move(wide), node.outputs.size());
  const auto [first_kept, last_kept] = node.entry->float32_outputs;
  for (size_t index = 0; index < results.size(); ++index) {
    const bool rounds = results[index].type() == DataType::Float32 && is_narrow_float(narrow) &&
                        (index < first_kept || index >= last_kept);
    const Expr output = rounds ? cast(results[index], narrow) : results[index];
    if (rounds) {
      rounded_.insert(&output.value());
      results[index].value().narrow_type = narrow;
    }
    builder.set_output(output, index);
  }
}

}  // namespace ortolan
