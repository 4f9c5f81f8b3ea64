#include "graph/symbols.h"

namespace ortolan {

Symbols::Symbols(const Graph& graph) {
  for (Value* input : graph.inputs()) name_unknown_axes(*input);
}

void Symbols::name_unknown_axes(Value& value) {
  if (!value.info.shape) return;
  Dims& shape = *value.info.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!shape[axis].is_unknown()) continue;
    shape[axis] = Dim::symbol(static_cast<int>(sources_.size()));
    sources_.push_back({&value, axis});
  }
}

void infer(const Node& node, Inference& inference) {
  at_node(node, inference, [&] {
    node.op->infer_types(inference);
    if (inference.ranks_are_known()) node.op->infer_shapes(inference);
  });
  if (!inference.ranks_are_known() || !inference.output().is_followed()) return;
  try {
    inference.set_contents(node.op->infer_contents(inference));
  } catch (const Error&) {
    return;  // Arithmetic that overflows is not about shapes, and is left to the run.
  }
}

void infer(const Node& node, Symbols& symbols) {
  SmallVector<TensorInfo*> outputs;
  for (Value* output : node.outputs) outputs.push_back(&output->info);
  Inference inference(node.input_infos(), std::move(outputs));
  infer(node, inference);
  for (Value* output : node.outputs) symbols.name_unknown_axes(*output);
}

}  // namespace ortolan
