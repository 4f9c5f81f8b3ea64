// The standard's operators for transformers and their relatives.
#include "ops/checked.h"
#include "ops/heads.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

void attention(Builder& node) {
  enum : size_t { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kKeyCounts };
  const Attributes& attributes = node.attributes();
  const DataType type = node.input(kQueries).type();
  const bool is_packed = node.input(kQueries).info().shape ? node.input(kQueries).rank() == 3
                                                           : attributes.find_any("q_num_heads") != nullptr;
  const auto heads = [&](size_t input, std::string_view count) {
    const Expr x = cast(node.input(input), type);
    return is_packed ? split_heads(x, attributes.count(count)) : x;
  };
  AttentionRecipe recipe{.queries = heads(kQueries, "q_num_heads"),
                         .keys = after_past(node.input(kPastKeys), heads(kKeys, "kv_num_heads")),
                         .values = after_past(node.input(kPastValues), heads(kValues, "kv_num_heads")),
                         .scale = attributes.real("scale", 0),
                         .softcap = attributes.real("softcap", 0)};
  const Expr key_count = size_along(recipe.keys, 2);

  if (const Expr mask = node.input(kMask)) {
    const Expr bias = mask.type() == DataType::Bool ? bias_of(mask, type) : cast(mask, type);
    // From opset 24, a short mask hides the keys beyond it; before, a mask of one column broadcasts.
    const bool is_whole = attributes.opset() < 24 || bias.dim(-1) == recipe.keys.dim(2);
    recipe.add_bias(is_whole ? bias
                             : op("Pad", {bias, list_of(node, {0, key_count - size_along(bias, -1)}),
                                          number(node, type, -HUGE_VAL), Ints{-1}}));
  }
  const Expr ends = node.input(kKeyCounts) ? reshape(node.input(kKeyCounts), {-1, 1, 1, 1}) : Expr();
  if (ends) recipe.add_bias(bias_of(less(iota(key_count), ends), type));
  if (attributes.flag("is_causal")) {
    // The queries follow the past or, in a cache that is kept outside, are the last of its keys.
    const Expr query_count = size_along(recipe.queries, 2);
    const Expr first = node.input(kPastKeys) ? size_along(node.input(kPastKeys), 2)
                       : ends                ? ends - query_count
                                             : Expr();
    recipe.add_bias(bias_of(is_not_ahead(plus(unsqueeze(iota(query_count), {1}), first), key_count), type));
  }
  if (attributes.data_type("softmax_precision", type) == DataType::Float64) {
    recipe.softmax = [&](const Expr& scores) { return cast(op("Softmax", {cast(scores, DataType::Float64)}), type); };
  }

  auto [output, stages] = attend(recipe);
  if (node.input(kMask) || ends) {
    // A query that may see no key, such as left padding, gives zeros: a NaN would reach all the others in the next
    // layer.
    const Expr is_blind = op("Equal", {op("ReduceMax", {recipe.bias, Ints{-1}}), -HUGE_VAL});
    output = where(is_blind, 0, output);
    stages.back() = where(is_blind, 0, stages.back());
  }
  const auto stage = static_cast<size_t>(attributes.integer("qk_matmul_output_mode", 0));
  if (stage >= stages.size()) fail(ErrorKind::InvalidModel, "attribute 'qk_matmul_output_mode' must be from 0 to 3");
  node.set_outputs({is_packed ? merge_heads(output) : output, recipe.keys, recipe.values, stages[stage]});
}

void flex_attention(Builder& node) {
  const DataType given = node.input(0).type();
  const DataType type = given == DataType::Float64 ? given : DataType::Float32;
  const DataType softmax_type = node.attributes().data_type("softmax_precision", type);
  const auto modified = [&](std::string_view name, const Expr& x) {
    const std::optional<SubgraphPtr> modifier = node.attributes().find<SubgraphPtr>(name);
    if (!modifier) return x;
    const std::vector<Expr> results = node.call(**modifier, {x});
    if (results.size() != 1) fail(ErrorKind::InvalidModel, "'{}' must have one output", name);
    return results[0];
  };
  const auto softmax = [&](const Expr& scores) {
    return cast(modified("prob_mod", op("Softmax", {modified("score_mod", cast(scores, softmax_type))})), type);
  };
  const auto input = [&](size_t index) { return cast(node.input(index), type); };
  const AttentionRecipe recipe{.queries = input(0),
                               .keys = input(1),
                               .values = input(2),
                               .scale = node.attributes().real("scale", 0),
                               .softmax = softmax};
  node.set_output(cast(attend(recipe).output, given));
}

void rotary_embedding(Builder& node) {
  const Expr given = node.input(0);
  const bool is_packed = given.rank() == 3;
  const Expr x = is_packed ? split_heads(given, node.attributes().count("num_heads")) : given;
  const int64_t turned = node.attributes().integer("rotary_embedding_dim", 0);
  const auto angles = [&](size_t index) {
    const Expr rows = node.input(3) ? rows_at(node.input(index), node.input(3)) : node.input(index);
    return unsqueeze(slice(rows, -1, 0, turned > 0 ? Size(turned / 2) : size_along(x, -1) / 2), {1});
  };
  const Expr y = rotate(x, angles(1), angles(2), node.attributes().flag("interleaved"));
  node.set_output(is_packed ? merge_heads(y) : y);
}

void causal_conv_with_state(Builder& node) {
  const Expr x = node.input(0);
  const Expr weights = node.input(1);
  const Expr history = size_along(weights, 2) - 1;
  const Expr all =
      concat({node.input(3) ? node.input(3) : filled(list_of(node, {shape_of(x, 0, 2), history}), x.type(), 0), x}, 2);
  const Expr y = op("Conv", {all, weights, node.input(2)}, {{"group", weights.fixed_size(0)}});
  const bool activates = node.attributes().choice<int>("activation", {"none", "silu", "swish"}) != 0;
  node.set_outputs({activates ? y * op("Sigmoid", {y}) : y, slice(all, 2, size_along(x, 2), kToTheEnd)});
}

}  // namespace

void add_transformers(Registry& registry) {
  registry.compose("Attention", {3, 7}, {1, 4}, attention);
  registry.compose("ai.onnx.preview.FlexAttention", 3, 1, flex_attention).keeps_narrow_floats();
  registry.compose("RotaryEmbedding", {3, 4}, 1, rotary_embedding);
  registry.compose("CausalConvWithState", {2, 4}, {1, 2}, causal_conv_with_state);
}

}  // namespace ortolan
