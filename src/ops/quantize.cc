#include "ops/quantize.h"

#include <cmath>
#include <cstring>

#include "ops/checked.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// Reads each two int16s of the last axis as one int32: see Arithmetic.
class Pairs final : public Operator {
 public:
  void infer_types(Inference& node) const override { node.set_type(DataType::Int32); }

  void infer_shapes(Inference& node) const override {
    Dims shape = node.shape(0);
    require(!shape.empty(), "a single number is not a matrix");
    shape.back() = ceil_div(shape.back(), 2);
    node.set_shape(std::move(shape));
  }

  void bind(Binder& binder) const override {
    binder.add_step([&x = binder.dense_input(0), &out = binder.dense_output()](Threads threads) {
      const int64_t length = x.shape.back();
      threads.for_ranges(element_count(x.shape) / length, static_cast<double>(length) / 4,
                         [&](int64_t first, int64_t last) {
                           for (int64_t row = first; row < last; ++row) {
                             int32_t* pairs = out.as<int32_t>() + row * out.shape.back();
                             pairs[out.shape.back() - 1] = 0;
                             std::memcpy(pairs, x.as<int16_t>() + row * length, length * sizeof(int16_t));
                           }
                         });
    });
  }
};

Expr pairs_of(const Expr& x) {
  return x.builder().add(std::make_shared<Pairs>(), {x})[0];
}

/// An odd length and the even one after it make equally many pairs, so a product of pairs would not tell them apart.
Expr with_length(const Expr& x, const Expr& length, std::string reason) {
  return checked(x, op("Equal", {size_along(x, -1), length}), std::move(reason));
}

Expr minus(const Expr& x, const Expr& optional, DataType type) {
  return optional ? cast(x, type) - cast(optional, type) : cast(x, type);
}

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

void dequantize_linear(Builder& node) {
  const DataType scale_type = node.input(1).type();
  const DataType type =
      node.attributes().data_type("output_dtype", is_tiny(scale_type) ? DataType::Float32 : scale_type);
  node.set_output(cast(with_parameters(node, dequantize), type));
}

void dynamic_quantize_linear(Builder& node) {
  const Expr x = node.input(0);
  const Expr low = op("Min", {op("ReduceMin", {x}, {{"keepdims", 0}}), 0});
  const Expr range = op("Max", {op("ReduceMax", {x}, {{"keepdims", 0}}), 0}) - low;
  const Expr scale = where(op("Equal", {range, 0}), 1, range / 255);
  const Expr zero_point = requantize(op("Neg", {low / scale}), {}, DataType::UInt8);
  node.set_outputs({requantize(x / scale, zero_point, DataType::UInt8), scale, zero_point});
}

Expr integer_conv(Builder& node, const Expr& x, const Expr& x_zero_point, const Expr& weights,
                  const Expr& weight_zero_point) {
  const auto operands_as = [&](DataType type) {
    return std::pair(minus(x, per_axis(x_zero_point, x, 1), type),
                     minus(weights, per_axis(weight_zero_point, weights, 0), type));
  };
  // Up to 258 products of bytes add up exactly in float32, and whole-number weights never go through Winograd.
  const Dim terms = weights.info().shape ? product(*weights.info().shape, 1) : Dim::unknown();
  const bool fits_float32 = terms.is_number() && terms.number() <= 258;
  if (fits_float32 || !terms.is_number() || weights.fixed_size(1) % 2 != 0 || weights.fixed_size(1) == 2) {
    const auto [image, filter] = operands_as(fits_float32 ? DataType::Float32 : DataType::Float64);
    return cast(op("Conv", {image, filter}, node.attributes()), DataType::Int32);
  }

  Ints to_last{0};
  Ints from_last{0, weights.rank() - 1};
  for (int64_t axis = 2; axis < weights.rank(); ++axis) {
    to_last.push_back(axis);
    from_last.push_back(axis - 1);
  }
  to_last.push_back(1);
  const auto paired = [&](const Expr& channels_last) { return transpose(pairs_of(channels_last), from_last); };
  const auto [image, filter] = operands_as(DataType::Int16);
  const Expr pixels = with_length(transpose(image, to_last), size_along(weights, 1) * group_count(node.attributes()),
                                  "the input's channels do not fit the weights");
  return node.add(std::make_shared<Conv>(node.attributes(), DataType::Int32),
                  {paired(pixels), paired(transpose(filter, to_last))})[0];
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
  return minus(x, zero_point, DataType::Float32) * cast(scale, DataType::Float32);
}

Expr requantize(const Expr& steps, const Expr& zero_point, DataType type) {
  const float count = std::ldexp(1.0f, bits_of(type));
  const float low = name_of(type).starts_with("int") ? -count / 2 : 0;
  const Expr offset = zero_point ? cast(zero_point, DataType::Float32) : number(steps.builder(), DataType::Float32, 0);
  const auto quantize = std::make_shared<Chain>(program_of({Opcode::Quantize, low, low + count - 1}, 2));
  return cast(steps.builder().add(quantize, {cast(steps, DataType::Float32), offset})[0], type);
}

Expr integer_matmul(const Expr& a, const Expr& a_zero_point, const Expr& b, const Expr& b_zero_point) {
  const Expr left = pairs_of(with_length(minus(a, per_axis(a_zero_point, a, -2), DataType::Int16),
                                         size_along(b, b.rank() == 1 ? 0 : -2),
                                         "the left matrix must have as many columns as the right one has rows"));
  const Expr right = minus(b, per_axis(b_zero_point, b, -1), DataType::Int16);
  Ints swap_last;
  for (int64_t axis = 0; axis < b.rank(); ++axis) swap_last.push_back(axis);
  if (b.rank() > 1) std::swap(swap_last.end()[-1], swap_last.end()[-2]);
  return a.builder().add(matmul_of_pairs(), {left, transpose(pairs_of(transpose(right, swap_last)), swap_last)})[0];
}

void add_quantization(Registry& registry) {
  registry.compose("QuantizeLinear", {2, 3}, 1, quantize_linear).keeps_narrow_floats();
  registry.compose("DequantizeLinear", {2, 3}, 1, dequantize_linear).keeps_narrow_floats();
  registry.compose("DynamicQuantizeLinear", 1, 3, dynamic_quantize_linear);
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
