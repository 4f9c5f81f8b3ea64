// ONNX Runtime's attention operators.
#include "ops/checked.h"
#include "ops/contrib/cache.h"
#include "ops/heads.h"
#include "ops/operators.h"
#include "ops/quantize.h"

namespace ortolan {
namespace {

/// For what belongs to GPUs or to beam search, and would change the result if it were ignored.
void refuse_options(Builder& node, std::initializer_list<const char*> flags, size_t first_refused_input) {
  for (const char* flag : flags) {
    if (node.attributes().flag(flag)) fail(ErrorKind::Unsupported, "attribute '{}' is not supported", flag);
  }
  if (node.input_count() > first_refused_input)
    fail(ErrorKind::Unsupported, "inputs from number {} on are not supported", first_refused_input);
}

/// A mask of lengths, of ends and then starts, or of ones and zeros, as [batch, 1, queries or 1, keys].
Expr keys_to_see(const Expr& mask, const Expr& batch, const Expr& key_count) {
  if (mask.rank() > 3) fail(ErrorKind::Unsupported, "a mask of rank {} is not supported", mask.rank());
  if (mask.rank() > 1) return less(0, unsqueeze(mask, mask.rank() == 2 ? Ints{1, 2} : Ints{1}));
  const Expr count = size_along(mask, 0);
  const Expr given = checked(mask, op("Or", {op("Equal", {count, batch}), op("Equal", {count, batch * 2})}),
                             "a mask with one axis needs one or two entries for each sequence");
  const Expr bounds = cast(op("Pad", {given, list_of(mask.builder(), {0, batch})}), DataType::Int64);
  const Expr ends = reshape(slice(bounds, 0, 0, batch), {-1, 1, 1, 1});
  const Expr starts = reshape(slice(bounds, 0, batch, batch * 2), {-1, 1, 1, 1});
  return op("And", {less(iota(key_count), ends), op("GreaterOrEqual", {iota(key_count), starts})});
}

AttentionResult attend_with_masks(Builder& node, AttentionRecipe recipe, const Expr& mask) {
  const DataType type = recipe.queries.type();
  const Expr key_count = size_along(recipe.keys, 2);
  if (mask)
    recipe.add_bias(bias_of(keys_to_see(mask, size_along(recipe.keys, 0), key_count), type,
                            node.attributes().real("mask_filter_value", -10000)));
  if (node.attributes().flag("unidirectional")) {
    const Expr query_count = size_along(recipe.queries, 2);
    const Expr positions = iota(query_count) + (key_count - query_count);
    recipe.add_bias(bias_of(is_not_ahead(unsqueeze(positions, {1}), key_count), type));
  }
  recipe.scale = node.attributes().real("scale", 0);
  return attend(recipe);
}

/// From the queries, keys and values side by side. The past and the present hold keys and values stacked.
void attend_to_projection(Builder& node, const Expr& projected, const Expr& mask, const Expr& past, const Expr& bias) {
  const Ints widths = node.attributes().integers("qkv_hidden_sizes");
  const std::vector<Expr> parts =
      node.add("Split", {projected, widths.empty() ? Argument() : widths}, {{"axis", 2}}, 3);
  const auto heads = [&](int64_t part) {
    return after_past(past && part > 0 ? select(past, 0, part - 1) : Expr(),
                      split_heads(parts[part], node.attributes().count("num_heads")));
  };
  const AttentionRecipe recipe{heads(0), heads(1), heads(2), bias};
  node.set_output(merge_heads(attend_with_masks(node, recipe, mask).output));
  if (node.wants_output(1)) node.set_output(concat({unsqueeze(recipe.keys, {0}), unsqueeze(recipe.values, {0})}, 0), 1);
}

void projecting_attention(Builder& node) {
  enum : size_t { kInput, kWeights, kBias, kMask, kPast, kScoreBias, kPastLength };
  refuse_options(node, {"do_rotary", "past_present_share_buffer"}, kPastLength);
  const Expr projected = plus(op("MatMul", {node.input(kInput), node.input(kWeights)}), node.input(kBias));
  attend_to_projection(node, projected, node.input(kMask), node.input(kPast), node.input(kScoreBias));
}

void quantized_attention(Builder& node) {
  enum : size_t { kInput, kWeights, kBias, kInputScale, kWeightScale, kMask, kInputZero, kWeightZero, kPast, kEnd };
  refuse_options(node, {"do_rotary", "past_present_share_buffer"}, kEnd);
  const Expr sums =
      integer_matmul(node.input(kInput), node.input(kInputZero), node.input(kWeights), node.input(kWeightZero));
  const Expr projected = dequantize(sums, node.input(kInputScale) * node.input(kWeightScale), {}) + node.input(kBias);
  attend_to_projection(node, projected, node.input(kMask), node.input(kPast), {});
}

void multi_head_attention(Builder& node) {
  enum : size_t { kQueries, kKeys, kValues, kBias, kMask, kScoreBias, kPastKeys, kPastValues, kPastLength };
  refuse_options(node, {}, kPastLength);
  const int64_t head_count = node.attributes().count("num_heads");
  Expr bias_start = list_of(node, {0});
  const auto heads = [&](int64_t part) {
    // Omitted keys or values are packed with the input before them, on an axis after the heads.
    int64_t source = part;
    while (!node.input(source)) --source;
    const Expr given = node.input(source);
    require(source == part || given.rank() == 5, "keys and values are omitted, but not packed with another input");
    const Expr x = given.rank() == 5   ? transpose(select(given, 3, part - source), {0, 2, 1, 3})
                   : given.rank() == 3 ? split_heads(given, head_count)
                                       : given;
    const Expr start = std::exchange(bias_start, bias_start + size_along(x, 3) * head_count);
    return node.input(kBias) && given.rank() != 4
               ? x + reshape(slice(node.input(kBias), 0, start, bias_start), {head_count, 1, -1})
               : x;
  };
  const AttentionRecipe recipe{heads(kQueries), after_past(node.input(kPastKeys), heads(kKeys)),
                               after_past(node.input(kPastValues), heads(kValues)), node.input(kScoreBias)};
  const auto [output, stages] = attend_with_masks(node, recipe, node.input(kMask));
  node.set_outputs({merge_heads(output), recipe.keys, recipe.values, stages[2]});
}

/// The cosines and the sines at positions that are [batch, length], to broadcast over the heads.
std::pair<Expr, Expr> angles_at(const Expr& positions, const Expr& cosines, const Expr& sines) {
  const Expr by_head = unsqueeze(positions, {1});
  return {rows_at(cosines, by_head), gather(sines, by_head)};
}

void positioned_rotary_embedding(Builder& node) {
  refuse_options(node, {"is_packed_batching"}, 4);
  const Expr given = node.input(0);
  const int64_t head_count = node.attributes().integer("num_heads", 0);
  const Size heads = head_count > 0 ? Size(head_count) : size_along(given, -1) / (size_along(node.input(2), 1) * 2);
  const int64_t turned = node.attributes().integer("rotary_embedding_dim", 0);
  const auto table = [&](size_t input) {
    return turned > 0 ? slice(node.input(input), 1, 0, turned / 2) : node.input(input);
  };
  const Expr x = given.rank() == 3 ? split_heads(given, heads) : given;
  // Positions may be a single one, from which they count up.
  const Expr positions =
      node.input(1).rank() < 2 ? unsqueeze(iota(size_along(x, 2)) + node.input(1), {0}) : node.input(1);
  const auto [cosines, sines] = angles_at(positions, table(2), table(3));
  const Expr y = rotate(x, cosines, sines, node.attributes().flag("interleaved"));
  node.set_output(given.rank() == 3 ? merge_heads(y) : y);
}

/// A softmax whose denominator also has e to the power of each head's sink.
AttentionRecipe::Hook softmax_with_sinks(const Expr& sinks) {
  return [=](const Expr& scores) {
    const Expr column =
        op("Expand", {reshape(sinks, {-1, 1, 1}), list_of(sinks.builder(), {shape_of(scores, 0, 3), 1})});
    return slice(op("Softmax", {concat({scores, column}, 3)}), 3, 0, -1);
  };
}

/// Queries, keys and values by head, from the first three inputs or packed in the first.
std::vector<Expr> grouped_heads(Builder& node) {
  const int64_t query_heads = node.attributes().count("num_heads");
  const int64_t key_heads = node.attributes().count("kv_num_heads");
  if (node.input(1)) {
    return {split_heads(node.input(0), query_heads), split_heads(node.input(1), key_heads),
            split_heads(node.input(2), key_heads)};
  }
  return node.add("Split",
                  {split_heads(node.input(0), query_heads + 2 * key_heads), Ints{query_heads, key_heads, key_heads}},
                  {{"axis", 1}}, 3);
}

void group_query_attention(Builder& node) {
  enum : size_t {
    kPastKeys = 3,
    kPastValues,
    kLastPositions,
    kTotalLength,
    kCosines,
    kSines,
    kPositionIds,
    kScoreBias,
    kSinks,
    kKeyScale
  };
  refuse_options(node, {"sliding_window_cache", "kv_cache_bit_width"}, kKeyScale);
  const Attributes& attributes = node.attributes();
  std::vector<Expr> parts = grouped_heads(node);

  const Expr length = size_along(parts[0], 2);
  const Expr total = reshape(cast(node.input(kTotalLength), DataType::Int64), {1});
  const CachePlaces places = cache_places(node.input(kLastPositions), length, total);

  Expr positions = places.positions;
  if (const Expr ids = node.input(kPositionIds)) {
    // Of the first prompt's position ids, only the very first counts.
    const Expr is_first_prompt = op("Equal", {length, total});
    positions = where(is_first_prompt, positions + slice(reshape(ids, {-1}), 0, 0, 1), slice(ids, 1, 0, length));
  }
  // A layer that shares another's cache brings no keys of its own: they are all in the past.
  const bool has_own_keys = parts[1].dim(2) == parts[0].dim(2);
  const Expr key_length = size_along(parts[1], 2);
  if (attributes.flag("do_rotary")) {
    const auto [cosines, sines] = angles_at(positions, node.input(kCosines), node.input(kSines));
    const auto of_keys = [&](const Expr& table) { return has_own_keys ? table : slice(table, 2, 0, key_length); };
    parts[0] = rotate(parts[0], cosines, sines, attributes.flag("rotary_interleaved"));
    parts[1] = rotate(parts[1], of_keys(cosines), of_keys(sines), attributes.flag("rotary_interleaved"));
  }
  const Expr key_starts = has_own_keys ? places.starts : places.starts + (length - key_length);
  const Expr keys = extended_cache(node.input(kPastKeys), parts[1], key_starts, total);
  const Expr values = extended_cache(node.input(kPastValues), parts[2], key_starts, total);

  const DataType type = keys.type();
  AttentionRecipe recipe{parts[0],
                         slice(keys, 2, 0, total),
                         slice(values, 2, 0, total),
                         cast(places.bias, type),
                         attributes.real("scale", 0),
                         attributes.real("softcap", 0)};
  recipe.add_bias(node.input(kScoreBias));
  if (node.input(kSinks) || attributes.integer("smooth_softmax", 0) == 1)
    recipe.softmax = softmax_with_sinks(node.input(kSinks) ? node.input(kSinks) : number(node, type, 0));
  const auto [output, stages] = attend(recipe);
  node.set_outputs({merge_heads(output), keys, values});
  if (node.wants_output(3))
    node.set_output(
        attributes.integer("qk_output", 0) == 2 ? stages[3] : where(op("Equal", {places.bias, 0}), stages[2], 0), 3);
}

}  // namespace

void add_fused_attention(Registry& registry) {
  registry.compose("com.microsoft.Attention", {2, 7}, {1, 2}, projecting_attention);
  registry.compose("com.microsoft.QAttention", {5, 9}, {1, 2}, quantized_attention);
  registry.compose("com.microsoft.MultiHeadAttention", {1, 10}, {1, 4}, multi_head_attention);
  registry.compose("com.microsoft.GroupQueryAttention", {1, 17}, {1, 4}, group_query_attention);
  registry.compose("com.microsoft.RotaryEmbedding", 4, 1, positioned_rotary_embedding);
}

}  // namespace ortolan
