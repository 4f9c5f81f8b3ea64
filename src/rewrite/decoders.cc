// What exporters spell out around the attention of a language model.
#include "graph/pattern.h"
#include "ops/attention.h"
#include "ops/rotation.h"
#include "ops/views.h"
#include "rewrite/rewrite.h"

namespace ortolan {
namespace {

struct RepeatedHeads {
  Value* heads;  // [batch, heads, length, width]
  int64_t times;
};

/// Exporters spell it Reshape(Expand(Unsqueeze(heads, 2))). The shapes prove what those three do.
std::optional<RepeatedHeads> repeated_heads(const Value& value) {
  const Pattern heads = Pattern::any([](const Value& given) { return given.rank() == 4U; });
  const Pattern unsqueezed = Pattern::node("Unsqueeze", {heads});
  const Pattern expanded = Pattern::node("Expand", {unsqueezed});
  const std::optional<Match> match =
      value.producer == nullptr ? std::nullopt : Pattern::node("Reshape", {expanded}).match(*value.producer);
  if (!match || (*match)[expanded]->rank() != 5U || value.rank() != 4U) return std::nullopt;

  const Dims& shape = *(*match)[heads]->info.shape;
  const Dim times = (*(*match)[expanded]->info.shape)[2];
  const auto with_copies = [&](const Dim& count) { return Dims{shape[0], shape[1], count, shape[2], shape[3]}; };
  const Dim& length = (*value.info.shape)[2];  // It may be spelled otherwise, but follows from the other sizes.
  const bool repeats = times.is_number() && times.number() > 0 && shape[1].is_number() &&
                       (*match)[unsqueezed]->info.shape == with_copies(1) &&
                       (*match)[expanded]->info.shape == with_copies(times) &&
                       value.info.shape == Dims{shape[0], shape[1] * times, length, shape[3]};
  return repeats ? std::optional(RepeatedHeads{(*match)[heads], times.number()}) : std::nullopt;
}

/// Whether the Slice takes just that half, 0 or 1, of a last axis whose size is known and even.
bool takes_half(const Node& slice, int64_t half) {
  enum : size_t { kStarts = 1, kEnds, kAxes, kSteps };
  const std::optional<Dims>& whole = slice.inputs[0]->info.shape;
  if (!whole || whole->empty() || !whole->back().is_number() || !slice.output().rank()) return false;
  const int64_t width = whole->back().number();
  const Inputs inputs = slice.input_infos();
  const auto is = [&](size_t index, int64_t number) { return inputs.numbers(index) == Shape{number}; };
  return (is(kAxes, -1) || is(kAxes, std::ssize(*whole) - 1)) && (!inputs.has(kSteps) || is(kSteps, 1)) &&
         is(kStarts, half * width / 2) && slice.output().info.shape->back() * 2 == width;
}

bool joins_two_along_last_axis(const Node& concat) {
  const std::optional<size_t> rank = concat.output().rank();
  return rank && concat.inputs.size() == 2 && concat.op->joined_axis(*rank) == *rank - 1;
}

}  // namespace

void recognize_rotations(Graph& graph) {
  const auto rows = [] { return Pattern::any([](const Value& value) { return value.rank() > 0U; }); };
  const Pattern x = rows();
  const Pattern cosines = rows();
  const Pattern sines = rows();
  const auto half = [&](int64_t index) {
    return Pattern::node("Slice", {x}, [index](const Node& slice) { return takes_half(slice, index); });
  };
  const Pattern turned = Pattern::node("Concat", {Pattern::node("Neg", {half(1)}), half(0)}, joins_two_along_last_axis);
  const Pattern rotation = x * cosines + turned * sines;

  graph.edit([&](Node& node) {
    const std::optional<Match> match =
        node.output().info.type == DataType::Float32 ? rotation.match(node) : std::nullopt;
    if (!match) return;
    const auto width = [&](const Pattern& part) { return (*match)[part]->info.shape->back(); };
    if (width(cosines) == width(x) && width(sines) == width(x))
      graph.redefine(node, "Rotation", std::make_shared<Rotation>(), {(*match)[x], (*match)[cosines], (*match)[sines]});
  });
}

void share_key_heads(Graph& graph) {
  graph.edit([&](Node& node) {
    const auto* attention = node.as<ScaledAttention>();
    if (attention == nullptr || node.output().rank() != 4U) return;
    Value& turned_keys = *node.inputs[1];
    Node* turn = turned_keys.producer;
    const auto* transpose = turn == nullptr ? nullptr : turn->as<Transpose>();
    if (transpose == nullptr || turned_keys.use_count > 1 || turned_keys.rank() != 4U ||
        transpose->order(4) != Axes{0, 1, 3, 2})
      return;
    const std::optional<RepeatedHeads> keys = repeated_heads(*turn->inputs[0]);
    const std::optional<RepeatedHeads> values = repeated_heads(*node.inputs[2]);
    if (!keys || !values || keys->times != values->times) return;

    graph.redefine(*turn, turn->type, turn->op, {keys->heads});
    (*turned_keys.info.shape)[1] = (*keys->heads->info.shape)[1];
    graph.redefine(node, node.type, attention->with_shared_heads(keys->times),
                   {node.inputs[0], &turned_keys, values->heads, node.inputs[3]});
  });
}

}  // namespace ortolan
