#include "graph/symbols.h"

namespace ortolan {
namespace {

/// Expressions do not wrap around as the tensor's type does, so only what stays far from that is followed.
std::optional<Dims> plausible(std::optional<Dims> contents, const TensorInfo& info) {
  constexpr int64_t kLargestCoefficient = 1 << 16;
  if (!contents || product(*info.shape) != std::ssize(*contents)) return std::nullopt;
  for (Dim& element : *contents) {
    const bool fits = element.is_number() ? info.type == DataType::Int64 || std::in_range<int32_t>(element.number())
                                          : element.has_coefficients_within(kLargestCoefficient);
    if (!fits) element = Dim::unknown();
  }
  return contents;
}

}  // namespace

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

void infer_shapes_and_contents(const Operator& op, Inference& inference) {
  if (!inference.ranks_are_known()) return;
  op.infer_shapes(inference);
  if (!inference.output().is_followed()) return;
  try {
    inference.set_contents(plausible(op.infer_contents(inference), inference.output()));
  } catch (const Error&) {
    return;  // Arithmetic that overflows is not about shapes, and is left to the run.
  }
}

}  // namespace ortolan
