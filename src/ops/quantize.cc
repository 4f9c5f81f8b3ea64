#include "ops/quantize.h"

#include <cmath>

#include "ops/conv.h"
#include "ops/integer_product.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// For a scale or a zero point: if it is a list of several, it goes along that axis of `x`.
Expr per_axis(const Expr& parameter, const Expr& x, int64_t axis) {
  if (!parameter || (parameter.info().shape && parameter.rank() != 1)) return parameter;
  return parameter.dim(0) == 1 ? reshape(parameter, {}) : along_axis(parameter, x, axis);
}

/// `compute(x, scale, zero_point)` with the parameters of QuantizeLinear or DequantizeLinear lined up with `x`.
Expr with_parameters(Builder& node, const std::function<Expr(const Expr&, const Expr&, const Expr&)>& compute) {
  const Expr x = node.input(0);
  const Expr scale = node.input(1);
  const Expr zero_point = node.input(2);
  int64_t axis = node.attributes().integer("axis", 1);
  const int64_t block = node.attributes().integer("block_size", 0);
  if (block <= 0) return compute(x, per_axis(scale, x, axis), per_axis(zero_point, x, axis));

  if (x.dim(axis).is_number() && x.fixed_size(axis) % block == 0) {
    axis = static_cast<int64_t>(resolve_axis(axis, x.rank()));
    const Expr blocks = reshape(x, {shape_of(x, 0, axis), x.fixed_size(axis) / block, block, shape_of(x, axis + 1)});
    return reshape(
        compute(blocks, unsqueeze(scale, {axis + 1}), zero_point ? unsqueeze(zero_point, {axis + 1}) : Expr()),
        {shape_of(x)});
  }
  const Expr block_numbers = iota(size_along(x, axis)) / block;
  return compute(x, gather(scale, block_numbers, axis), zero_point ? gather(zero_point, block_numbers, axis) : Expr());
}

void quantize_linear(Builder& node) {
  const DataType type =
      node.attributes().data_type("output_dtype", node.input(2) ? node.input(2).type() : DataType::UInt8);
  const DataType scale_type = node.input(1).type();
  const DataType precision =
      node.attributes().data_type("precision", size_of(scale_type) == 2 ? scale_type : DataType::Float32);
  node.set_output(with_parameters(node, [&](const Expr& x, const Expr& scale, const Expr& zero_point) {
    const Expr steps = cast(cast(x, precision) / cast(scale, precision), DataType::Float32);
    if (!is_floating_point(type)) return requantize(steps, zero_point, type);
    Attributes attributes = node.attributes().only({"saturate"});
    attributes.set("to", static_cast<int64_t>(type));
    return op("Cast", {zero_point ? steps + cast(zero_point, DataType::Float32) : steps}, attributes);
  }));
}

/// If DequantizeLinear has weights of that kind.
std::optional<QuantizedWeights> quantized_weights(Builder& node) {
  for (size_t index = 0; index < node.input_count(); ++index) {
    if (node.input(index) && !node.input(index).value().is_constant()) return std::nullopt;
  }
  const Expr levels = node.input(0);
  const bool is_large = levels.rank() > 1 && product(*levels.info().shape).number() > kMostFollowedElements;
  if (!is_large || !Bytes::contains(levels.type()) || node.attributes().integer("block_size", 0) > 0)
    return std::nullopt;

  const Tensor scales = node.input(1).value().load().clone();
  const Tensor zero_points =
      node.input(2) ? node.input(2).value().load().clone() : Tensor::zeros(levels.type(), scales.shape());
  const size_t axis =
      scales.element_count() == 1 ? 0 : resolve_axis(node.attributes().integer("axis", 1), levels.rank());
  const bool fits = scales.element_count() == 1 || levels.dim(static_cast<int64_t>(axis)) == scales.element_count();
  if (!fits || scales.type() != DataType::Float32 || scales.rank() > 1 || zero_points.type() != levels.type() ||
      zero_points.rank() > 1 || zero_points.element_count() != scales.element_count())
    return std::nullopt;
  const auto read = [data = levels.info().data, from_file = levels.value().read_data] {
    return data ? data : from_file();
  };
  return QuantizedWeights{read, levels.type(), scales, zero_points, axis};
}

void dequantize_linear(Builder& node) {
  const DataType scale_type = node.input(1).type();
  const DataType type =
      node.attributes().data_type("output_dtype", is_tiny(scale_type) ? DataType::Float32 : scale_type);
  std::optional<QuantizedWeights> weights = quantized_weights(node);
  if (!weights) return node.set_output(cast(with_parameters(node, dequantize), type));
  const Expr unread = node.constant({});
  unread.value().info = {DataType::Float32, node.input(0).info().shape};
  unread.value().read_data = std::move(*weights);
  node.set_output(cast(unread, type));
}

Expr integer_product(OperatorPtr product, const Expr& x, const Expr& x_zero_point, const Expr& weights,
                     const Expr& weight_zero_point) {
  Builder& node = x.builder();
  // Packing the weights needs their zero points at hand, not in the file.
  const bool is_unread = weight_zero_point && weight_zero_point.value().read_data;
  const Expr zeros = is_unread ? node.constant(weight_zero_point.value().load()) : weight_zero_point;
  return node.add(std::move(product), {x, weights, x_zero_point, zeros})[0];
}

Expr integer_conv(Builder& node, const Expr& x, const Expr& x_zero_point, const Expr& weights,
                  const Expr& weight_zero_point) {
  const OperatorPtr conv =
      integer_convolution(WindowAttributes(node.attributes()), node.attributes().count("group", 1));
  return integer_product(conv, x, x_zero_point, weights, weight_zero_point);
}

void qlinear_conv(Builder& node) {
  enum : size_t { kX, kXScale, kXZero, kWeights, kWeightScale, kWeightZero, kYScale, kYZero, kBias };
  const Expr sums =
      integer_conv(node, node.input(kX), node.input(kXZero), node.input(kWeights), node.input(kWeightZero));
  const Expr factor = per_axis(node.input(kXScale) * node.input(kWeightScale) / node.input(kYScale), sums, 1);
  const Expr steps = cast(plus(sums, per_axis(node.input(kBias), sums, 1)), DataType::Float32) * factor;
  node.set_output(requantize(steps, node.input(kYZero), node.input(kYZero).type()));
}

void qlinear_matmul(Builder& node) {
  enum : size_t { kA, kAScale, kAZero, kB, kBScale, kBZero, kYScale, kYZero };
  const Expr sums =
      cast(integer_matmul(node.input(kA), node.input(kAZero), node.input(kB), node.input(kBZero)), DataType::Float32);
  const Expr factor = per_axis(node.input(kAScale), sums, -2) * per_axis(node.input(kBScale), sums, -1) /
                      per_axis(node.input(kYScale), sums, -2);
  node.set_output(requantize(sums * factor, per_axis(node.input(kYZero), sums, -2), node.input(kYZero).type()));
}

}  // namespace

Expr dequantize(const Expr& x, const Expr& scale, const Expr& zero_point) {
  const Expr levels = cast(x, DataType::Float32);
  return (zero_point ? levels - cast(zero_point, DataType::Float32) : levels) * cast(scale, DataType::Float32);
}

Expr requantize(const Expr& steps, const Expr& zero_point, DataType type) {
  const float count = std::ldexp(1.0f, bits_of(type));
  const float low = name_of(type).starts_with("int") ? -count / 2 : 0;
  const Expr offset = zero_point ? cast(zero_point, DataType::Float32) : number(steps.builder(), DataType::Float32, 0);
  const auto quantize = std::make_shared<Chain>(program_of({Opcode::Quantize, low, low + count - 1}, 2));
  return cast(steps.builder().add(quantize, {cast(steps, DataType::Float32), offset})[0], type);
}

Expr integer_matmul(const Expr& a, const Expr& a_zero_point, const Expr& b, const Expr& b_zero_point) {
  if (b.rank() == 1) return squeeze(integer_matmul(a, a_zero_point, unsqueeze(b, {1}), b_zero_point), {-1});
  // Zero points that vary in other ways than the product can take are multiplied out.
  const auto ones = [&](const Sizes& sizes) { return filled(list_of(a.builder(), sizes), DataType::UInt8, 1); };
  if (a_zero_point && !(a_zero_point.info().shape && product(*a_zero_point.info().shape) == 1)) {
    const Expr column_sums = integer_matmul(ones({1, size_along(b, -2)}), {}, b, b_zero_point);
    return integer_matmul(a, {}, b, b_zero_point) - cast(per_axis(a_zero_point, a, -2), DataType::Int32) * column_sums;
  }
  if (b_zero_point && b_zero_point.value().rank().value_or(2) > 1) {
    const Expr row_sums = integer_matmul(a, a_zero_point, ones({size_along(b, -2), 1}), {});
    return integer_matmul(a, a_zero_point, b, {}) - row_sums * cast(b_zero_point, DataType::Int32);
  }
  return integer_product(integer_matrix_product(), a, a_zero_point, b, b_zero_point);
}

Tensor QuantizedWeights::operator()() const {
  Tensor weights = read_levels().cast(DataType::Float32).clone();
  const Tensor zeros = zero_points.cast(DataType::Float32);
  const int64_t run = scales.element_count() == 1 ? weights.element_count() : element_count(weights.shape(), axis + 1);
  for (int64_t first = 0; first < weights.element_count(); first += run) {
    const int64_t index = first / run % scales.element_count();
    const float zero_point = zeros.values<float>()[index];
    const float scale = scales.values<float>()[index];
    for (float& weight : weights.mutable_values<float>().subspan(first, run)) weight = (weight - zero_point) * scale;
  }
  return weights;
}

Expr unpacked(const Expr& bytes, int64_t bits) {
  if (bits == 8) return bytes;
  std::vector<uint8_t> shifts;
  for (int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(shift);
  const Expr shifted =
      op("BitShift", {unsqueeze(bytes, {-1}), Tensor({std::ssize(shifts)}, shifts)}, {{"direction", "RIGHT"}});
  return reshape(op("BitwiseAnd", {shifted, (1 << bits) - 1}),
                 {shape_of(bytes, 0, -1), size_along(bytes, -1) * std::ssize(shifts)});
}

void add_quantization(Registry& registry) {
  registry.compose("QuantizeLinear", {2, 3}, 1, quantize_linear).keeps_narrow_floats();
  registry.compose("DequantizeLinear", {2, 3}, 1, dequantize_linear).keeps_narrow_floats();
  registry.compose("QLinearConv", {8, 9}, 1, qlinear_conv);
  registry.compose("QLinearMatMul", 8, 1, qlinear_matmul);
  registry.compose("MatMulInteger", {2, 4}, 1, [](Builder& node) {
    node.set_output(integer_matmul(node.input(0), node.input(2), node.input(1), node.input(3)));
  });
  registry.compose("ConvInteger", {2, 4}, 1, [](Builder& node) {
    node.set_output(integer_conv(node, node.input(0), node.input(2), node.input(1), node.input(3)));
  });
}

}  // namespace ortolan
