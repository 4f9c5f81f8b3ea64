// Quantised operators, each as: dequantise, compute, quantise. A tensor's scale and zero point are the inputs after it.
#include <numeric>

#include "ops/operators.h"
#include "ops/quantize.h"

namespace ortolan {
namespace {

Expr real_input(Builder& node, size_t index) {
  return op("DequantizeLinear", {node.input(index), node.input(index + 1), node.input(index + 2)});
}

/// The output's scale is input `scale`. Without a zero point, its type is that of input 0.
void set_quantized_output(Builder& node, const Expr& y, size_t scale) {
  const Expr zero_point = node.input(scale + 1);
  const DataType type = (zero_point ? zero_point : node.input(0)).type();
  node.set_output(
      op("QuantizeLinear", {y, node.input(scale), zero_point}, {{"output_dtype", static_cast<int64_t>(type)}}));
}

OperatorEntry::Composition quantized_binary(const char* type) {
  return [=](Builder& node) { set_quantized_output(node, op(type, {real_input(node, 0), real_input(node, 3)}), 6); };
}

OperatorEntry::Composition quantized_unary(const char* type) {
  return [=](Builder& node) {
    Attributes attributes = node.attributes().at_opset(node.attributes().integer("opset", kNewestOpset));
    attributes.set("axis", attributes.integer("axis", -1));  // QLinearSoftmax's default, whatever its opset is.
    const Expr x = real_input(node, 0);
    if (!attributes.flag("channels_last")) return set_quantized_output(node, op(type, {x}, attributes), 3);

    Ints to_first(std::max<int64_t>(x.rank(), 2));
    std::iota(to_first.begin(), to_first.end(), 0);
    Ints to_last = to_first;
    std::rotate(to_first.begin() + 1, to_first.end() - 1, to_first.end());
    std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
    set_quantized_output(node, transpose(op(type, {transpose(x, to_first)}, attributes), to_last), 3);
  };
}

void quantized_concat(Builder& node) {
  Arguments parts;
  for (size_t index = 2; index < node.input_count(); index += 3) parts.emplace_back(real_input(node, index));
  set_quantized_output(node, concat(parts, node.attributes().required<int64_t>("axis")), 0);
}

void quantized_where(Builder& node) {
  set_quantized_output(node, where(node.input(0), real_input(node, 1), real_input(node, 4)), 7);
}

void quantized_gemm(Builder& node) {
  enum : size_t { kA, kAScale, kAZero, kB, kBScale, kBZero, kC, kYScale, kYZero };
  const auto matrix = [&](size_t index, std::string_view flag) {
    return transpose(node.input(index), node.attributes().flag(flag) ? Ints{1, 0} : Ints{0, 1});
  };
  const Expr sums =
      plus(integer_matmul(matrix(kA, "transA"), node.input(kAZero), matrix(kB, "transB"), node.input(kBZero)),
           node.input(kC));
  const Expr scale = node.input(kAScale) * node.attributes().real("alpha", 1) * node.input(kBScale);
  if (!node.input(kYScale)) return node.set_output(dequantize(sums, scale, {}));
  node.set_output(
      requantize(dequantize(sums, scale / node.input(kYScale), {}), node.input(kYZero), node.input(kYZero).type()));
}

void matmul_integer_to_float(Builder& node) {
  enum : size_t { kA, kB, kAScale, kBScale, kAZero, kBZero, kBias };
  const Expr sums = integer_matmul(node.input(kA), node.input(kAZero), node.input(kB), node.input(kBZero));
  node.set_output(
      plus(cast(dequantize(sums, node.input(kAScale) * node.input(kBScale), {}), node.input(kAScale).type()),
           node.input(kBias)));
}

void dynamic_quantize_matmul(Builder& node) {
  const std::vector<Expr> a = node.add("DynamicQuantizeLinear", {node.input(0)}, {}, 3);
  node.set_output(op("com.microsoft.MatMulIntegerToFloat",
                     {a[0], node.input(1), a[1], node.input(2), a[2], node.input(3), node.input(4)}));
}

/// Its weights are dequantised at load, and the activations are not quantised at all.
void dynamic_quantize_lstm(Builder& node) {
  Arguments inputs = node.arguments();
  inputs.resize(8);
  for (const size_t index : {1, 2}) {
    const auto per_column = [&](size_t parameter) {
      return reshape(node.input(parameter), {size_along(node.input(index), 0), 1, -1});
    };
    inputs[index] =
        transpose(dequantize(node.input(index), per_column(6 + 2 * index), per_column(7 + 2 * index)), {0, 2, 1});
  }
  node.set_outputs(node.add("LSTM", inputs, node.attributes(), 3));
}

void gather_block_quantized(Builder& node) {
  const Attributes& attributes = node.attributes();
  const Expr data = node.input(0);
  const Expr indices = node.input(1);
  const auto gather_axis = static_cast<int64_t>(resolve_axis(attributes.integer("gather_axis", 0), data.rank()));
  const auto block_axis = static_cast<int64_t>(resolve_axis(attributes.integer("quantize_axis", 1), data.rank()));
  const int64_t block = attributes.integer("block_size", 128);
  const bool holds_bytes = data.type() == DataType::UInt8;
  const int64_t bits = holds_bytes ? attributes.integer("bits", 4) : 8;
  if ((bits != 2 && bits != 4 && bits != 8) || block <= 0)
    fail(ErrorKind::Unsupported, "{} bits in blocks of {} are not supported", bits, block);

  const Expr values = unpacked(gather(data, indices, gather_axis), bits);
  const auto for_each_value = [&](const Expr& per_block, int64_t parameter_bits) {
    if (gather_axis == block_axis)
      return gather(per_block,
                    op("Mod", {cast(indices, DataType::Int64), reshape(size_along(data, gather_axis), {})}) / block,
                    gather_axis);
    const int64_t axis = block_axis < gather_axis ? block_axis : block_axis - data.rank();
    return gather(unpacked(gather(per_block, indices, gather_axis), parameter_bits),
                  iota(size_along(values, axis)) / block, axis);
  };
  const Expr zero_points = node.input(3) ? for_each_value(node.input(3), bits)
                                         : number(node, DataType::Float32, holds_bytes ? 1 << (bits - 1) : 0);
  node.set_output(cast(dequantize(values, for_each_value(node.input(2), 8), zero_points), node.input(2).type()));
}

}  // namespace

void add_quantized_operators(Registry& registry) {
  const auto add = [&](const std::string& name, Arity inputs, OperatorEntry::Composition composition) {
    registry.compose("com.microsoft." + name, inputs, 1, std::move(composition)).keeps_narrow_floats();
  };
  for (const char* type : {"Add", "Mul"}) add(std::string("QLinear") + type, {2, 8}, quantized_binary(type));
  for (const char* type : {"Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool"})
    add(std::string("QLinear") + type, {2, 5}, quantized_unary(type));
  add("QLinearConcat", {5, Arity::kAny}, quantized_concat);
  add("QLinearWhere", 9, quantized_where);
  add("QGemm", {6, 9}, quantized_gemm);
  add("MatMulIntegerToFloat", {4, 7}, matmul_integer_to_float);
  add("DynamicQuantizeMatMul", {3, 5}, dynamic_quantize_matmul);
  add("GatherBlockQuantized", {3, 4}, gather_block_quantized);
  for (const char* type : {"QuantizeLinear", "DequantizeLinear"}) {
    add(type, {2, 3}, [=](Builder& node) { node.set_output(op(type, node.arguments(), node.attributes())); });
  }
  registry.compose("com.microsoft.DynamicQuantizeLSTM", {3, 12}, {1, 3}, dynamic_quantize_lstm);
}

}  // namespace ortolan
