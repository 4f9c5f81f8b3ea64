#include "ops/compose.h"

namespace ortolan {

Expr operator+(const Argument& a, const Argument& b) {
  return op("Add", {a, b});
}

Expr operator-(const Argument& a, const Argument& b) {
  return op("Sub", {a, b});
}

Expr operator*(const Argument& a, const Argument& b) {
  return op("Mul", {a, b});
}

Expr operator/(const Argument& a, const Argument& b) {
  return op("Div", {a, b});
}

Expr plus(const Expr& x, const Expr& optional) {
  return optional ? x + optional : x;
}

Expr less(const Argument& a, const Argument& b) {
  return op("Less", {a, b});
}

Expr where(const Expr& condition, const Argument& a, const Argument& b) {
  return op("Where", {condition, a, b});
}

Expr number(Builder& builder, DataType type, double value) {
  return builder.constant(Tensor({}, {value}).cast(type));
}

Expr list_of(Builder& builder, const Sizes& sizes) {
  Arguments parts;
  for (const Size& size : sizes) parts.push_back(size.argument());
  if (parts.empty()) parts.emplace_back(Ints());
  return parts.size() == 1 ? parts[0].resolve(builder, DataType::Int64)
                           : builder.add("Concat", parts, {{"axis", 0}}, 1)[0];
}

Expr shape_of(const Expr& x, int64_t first, int64_t last) {
  return op("Shape", {x}, {{"start", first}, {"end", last}});
}

Expr size_along(const Expr& x, int64_t axis) {
  return gather(shape_of(x), Ints{axis});
}

Expr axes_from(const Expr& x, int64_t first) {
  if (!x.info().shape) return slice(iota(shape_of(shape_of(x))), 0, first, kToTheEnd);
  Ints axes;
  for (int64_t axis = first < 0 ? static_cast<int64_t>(resolve_axis(first, x.rank())) : first; axis < x.rank(); ++axis)
    axes.push_back(axis);
  return list_of(x.builder(), {axes});
}

Expr as_real(const Expr& x) {
  return is_floating_point(x.type()) ? x : cast(x, DataType::Float64);
}

Expr iota(const Expr& count) {
  return op("Range", {0, reshape(count, {}), 1});
}

Expr filled(const Expr& shape, DataType type, double value) {
  return op("ConstantOfShape", {shape}, {{"value", Tensor({1}, {value}).cast(type)}});
}

Expr reshape(const Expr& x, const Sizes& sizes) {
  return op("Reshape", {x, list_of(x.builder(), sizes)}, {{"allowzero", 1}});
}

Expr transpose(const Expr& x, const Ints& order) {
  return op("Transpose", {x}, {{"perm", order}});
}

Expr unsqueeze(const Expr& x, const Ints& axes) {
  return axes.empty() ? x : op("Unsqueeze", {x, axes});
}

Expr squeeze(const Expr& x, const Ints& axes) {
  return axes.empty() ? x : op("Squeeze", {x, axes});
}

Expr slice(const Expr& x, int64_t axis, const Size& start, const Size& end, int64_t step) {
  return op("Slice", {x, start.argument(), end.argument(), Ints{axis}, Ints{step}});
}

Expr concat(const Arguments& parts, int64_t axis) {
  return op("Concat", parts, {{"axis", axis}});
}

Expr gather(const Argument& x, const Argument& indices, int64_t axis) {
  return op("Gather", {x, indices}, {{"axis", axis}});
}

Expr select(const Expr& x, int64_t axis, int64_t index) {
  return gather(x, Tensor({}, {index}), axis);
}

Expr along_axis(const Expr& list, const Expr& x, int64_t axis) {
  if (x.info().shape) resolve_axis(axis, x.info().shape->size());
  if (axis == -1) return reshape(list, {-1});
  return reshape(list, {-1, shape_of(x, axis + 1) * 0 + 1});
}

}  // namespace ortolan
