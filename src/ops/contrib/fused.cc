// What ONNX Runtime's optimisers fuse, spelled out again for our own rewrites.
#include <numeric>

#include "ops/checked.h"
#include "ops/operators.h"
#include "ops/quantize.h"

namespace ortolan {
namespace {

/// The function that the attribute "activation" names, with its coefficients in their order.
Expr activated(const Attributes& attributes, const Expr& x, Reals coefficients) {
  const std::string type = attributes.find<std::string>("activation").value_or("");
  constexpr std::array<std::string_view, 12> kKnown{"Relu",        "Tanh",      "Sigmoid",  "LeakyRelu",
                                                    "HardSigmoid", "HardSwish", "Clip",     "Elu",
                                                    "Selu",        "Softplus",  "Softsign", "ThresholdedRelu"};
  if (type.empty()) return x;
  if (std::ranges::count(kKnown, type) == 0) fail(ErrorKind::Unsupported, "the activation '{}' is not supported", type);
  Attributes own;
  if (!coefficients.empty()) own.set("alpha", coefficients[0]);
  if (coefficients.size() > 1) own.set(type == "Selu" ? "gamma" : "beta", coefficients[1]);
  coefficients.resize(2);
  return type == "Clip" ? op(type, {x, coefficients[0], coefficients[1]}) : op(type, {x}, own);
}

void fused_conv(Builder& node) {
  const Expr sums = plus(op("Conv", {node.input(0), node.input(1), node.input(2)}, node.attributes()), node.input(3));
  node.set_output(activated(node.attributes(), sums, node.attributes().reals("activation_params")));
}

void fused_gemm(Builder& node) {
  Reals coefficients;
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (const std::optional<float> value = node.attributes().find<float>(name)) coefficients.push_back(*value);
  }
  node.set_output(activated(node.attributes(), op("Gemm", node.arguments(), node.attributes()), coefficients));
}

void fused_matmul(Builder& node) {
  const auto operand = [&](size_t index, const std::string& letter) {
    const Expr x = node.input(index);
    const bool swaps = node.attributes().flag("trans" + letter);
    const bool rotates = node.attributes().flag("transBatch" + letter);
    if ((!swaps && !rotates) || x.rank() < 2) return x;
    Ints order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    if (rotates) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (swaps) std::swap(order.end()[-1], order.end()[-2]);
    return transpose(x, order);
  };
  node.set_output(op("MatMul", {operand(0, "A"), operand(1, "B")}) * node.attributes().real("alpha", 1));
}

Attributes epsilon_of(Builder& node) {
  return {{"epsilon", node.attributes().real("epsilon", 1e-12f)}};
}

void skip_layer_normalization(Builder& node) {
  const Expr sum = plus(node.input(0), node.input(4)) + node.input(1);
  const size_t outputs = node.wants_output(1) || node.wants_output(2) ? 3 : 1;
  node.set_outputs(node.add("LayerNormalization", {sum, node.input(2), node.input(3)}, epsilon_of(node), outputs));
  node.set_output(sum, 3);
}

Expr inverse_root_mean_square(const Expr& x, const Attributes& attributes) {
  return 1 / op("Sqrt", {op("ReduceMean", {x * x, axes_from(x, attributes.integer("axis", -1))}) +
                         attributes.real("epsilon", 1e-5f)});
}

void simplified_layer_normalization(Builder& node) {
  node.set_outputs({op("RMSNormalization", node.arguments(), node.attributes()),
                    inverse_root_mean_square(node.input(0), node.attributes())});
}

void skip_simplified_layer_normalization(Builder& node) {
  const Expr sum = plus(node.input(0), node.input(3)) + node.input(1);
  const Expr inverse = inverse_root_mean_square(sum, epsilon_of(node));
  node.set_outputs({op("RMSNormalization", {sum, node.input(2)}, epsilon_of(node)),
                    filled(shape_of(inverse), inverse.type(), 0), inverse, sum});
}

enum EmbeddingInput : size_t {
  kIds,
  kSegments,
  kWords,
  kPositions,
  kSegmentTable,
  kGain,
  kShift,
  kIsToken,
  kPositionIds
};

/// `read(input, rows)` gives some rows of a table as reals or, without rows, a whole list.
void embed(Builder& node, const Expr& position_ids, FunctionRef<Expr(size_t, const Expr&)> read) {
  const Expr ids = node.input(kIds);
  Expr sum = read(kWords, ids) + read(kPositions, position_ids ? position_ids : iota(size_along(ids, 1)));
  if (node.input(kSegments)) sum = sum + read(kSegmentTable, node.input(kSegments));
  const Expr is_token = node.input(kIsToken) ? node.input(kIsToken) : filled(shape_of(ids), DataType::Int32, 0);
  const Expr lengths = op("ReduceSum", {cast(op("Equal", {is_token, 1}), DataType::Int32), Ints{1}}, {{"keepdims", 0}});
  node.set_outputs(
      {op("LayerNormalization", {sum, read(kGain, {}), read(kShift, {})}, epsilon_of(node)), lengths, sum});
}

void embed_layer_normalization(Builder& node) {
  embed(node, node.input(kPositionIds),
        [&](size_t input, const Expr& rows) { return rows ? rows_at(node.input(input), rows) : node.input(input); });
}

void quantized_embed_layer_normalization(Builder& node) {
  constexpr size_t kToScale = 6;
  constexpr size_t kToZeroPoint = 11;
  embed(node, {}, [&](size_t input, const Expr& rows) {
    return dequantize(rows ? rows_at(node.input(input), rows) : node.input(input), node.input(input + kToScale),
                      node.input(input + kToZeroPoint));
  });
}

}  // namespace

void add_fused_operators(Registry& registry) {
  const auto add_gelu = [&](std::string name, Arity inputs, const char* approximation) {
    registry.compose(std::move(name), inputs, 1, [=](Builder& node) {
      node.set_output(op("Gelu", {plus(node.input(0), node.input(1))}, {{"approximate", approximation}}));
    });
  };
  add_gelu("com.microsoft.Gelu", 1, "none");
  add_gelu("com.microsoft.BiasGelu", 2, "none");
  add_gelu("com.microsoft.FastGelu", {1, 2}, "tanh");
  registry.compose("com.microsoft.QuickGelu", 1, 1, [](Builder& node) {
    node.set_output(op("Swish", {node.input(0)}, {{"alpha", node.attributes().real("alpha", 1.702f)}}));
  });
  registry.compose("com.microsoft.FusedConv", {2, 4}, 1, fused_conv);
  registry.compose("com.microsoft.FusedGemm", {2, 3}, 1, fused_gemm);
  registry.compose("com.microsoft.FusedMatMul", 2, 1, fused_matmul);
  registry.compose("com.microsoft.SkipLayerNormalization", {3, 5}, {1, 4}, skip_layer_normalization)
      .has_float32_outputs(1, 3);
  registry
      .compose("com.microsoft.SkipSimplifiedLayerNormalization", {3, 4}, {1, 4}, skip_simplified_layer_normalization)
      .has_float32_outputs(1, 3);
  registry.compose("com.microsoft.EmbedLayerNormalization", {1, 9}, {1, 3}, embed_layer_normalization)
      .keeps_narrow_floats();
  registry.compose("com.microsoft.QEmbedLayerNormalization", {1, 18}, {1, 2}, quantized_embed_layer_normalization);
  registry.compose("SimplifiedLayerNormalization", 2, {1, 2}, simplified_layer_normalization).has_float32_outputs(1, 2);
}

}  // namespace ortolan
