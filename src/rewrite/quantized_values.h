// Reading quantisation out of the arithmetic that QuantizeLinear and DequantizeLinear are lowered to.
#pragma once

#include "graph/graph.h"
#include "kernels/integer_kernels.h"

namespace ortolan {

/// Float32s and the 8-bit levels that stand for them, with one constant scale, which is positive, and zero point.
struct Quantized {
  /// If `reals` is made from levels.
  static std::optional<Quantized> behind(Value& reals);

  /// If the node is the last of those that make levels.
  static std::optional<Quantized> made_by(const Node& node);

  /// The steps from the zero point that the type can hold.
  LevelRange range() const;

  Value* reals;
  Value* levels;
  float scale;
  int32_t zero_point;
};

/// If `value` is `x` combined with a constant by a node of that type, and has the rank of `x`: moves `value` on to `x`,
/// and returns the constant. Else null.
Value* peel_constant(Value*& value, std::string_view type);

/// Whether a constant, broadcast to `shape`, adds no elements and varies along no other axis than that.
bool varies_only_along(const Dims& constant, const Dims& shape, size_t axis);

/// Adds a node after `present`, during an edit, under its name. Returns its output.
Value& add_after(Graph& graph, const Node& present, std::string type, OperatorPtr op, std::vector<Value*> inputs,
                 TensorInfo output);

/// The one function that the node computes, if it is elementwise and has just one.
std::optional<Function> function_of(const Node* node);

}  // namespace ortolan
