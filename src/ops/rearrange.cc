// Operators that move or choose elements by a formula, composed from views, gathers and comparisons.
#include "ops/compose.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

void depth_to_space(Builder& node) {
  const Expr x = node.input(0);
  const int64_t block = node.attributes().count("blocksize");
  const Expr batch = size_along(x, 0);
  const Expr channels = size_along(x, 1) / (block * block);
  const Expr moved = node.attributes().choice<bool>("mode", {"DCR", "CRD"})
                         ? transpose(reshape(x, {batch, channels, block, block, shape_of(x, 2)}), {0, 1, 4, 2, 5, 3})
                         : transpose(reshape(x, {batch, block, block, channels, shape_of(x, 2)}), {0, 3, 4, 1, 5, 2});
  node.set_output(reshape(moved, {batch, channels, shape_of(x, 2) * block}));
}

void space_to_depth(Builder& node) {
  const Expr x = node.input(0);
  const int64_t block = node.attributes().count("blocksize");
  const Expr blocks = reshape(x, {shape_of(x, 0, 2), size_along(x, 2) / block, block, size_along(x, 3) / block, block});
  node.set_output(reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                          {size_along(x, 0), size_along(x, 1) * (block * block), shape_of(x, 2) / block}));
}

/// For the last two axes of `x`: the number of the diagonal that each element is on.
Expr diagonal_numbers(const Expr& x) {
  return iota(size_along(x, -1)) - unsqueeze(iota(size_along(x, -2)), {1});
}

void eye_like(Builder& node) {
  const Expr x = node.input(0);
  const Expr is_one = op("Equal", {diagonal_numbers(x), node.attributes().integer("k", 0)});
  node.set_output(cast(is_one, node.attributes().data_type("dtype", x.type())));
}

void trilu(Builder& node) {
  const Expr x = node.input(0);
  const Expr k = node.input(1) ? reshape(node.input(1), {}) : number(node, DataType::Int64, 0);
  const Expr first_kept =
      unsqueeze(iota(size_along(x, -2)), {1}) + op("Clip", {k, -(int64_t{1} << 50), int64_t{1} << 50});
  const Expr is_kept = op(node.attributes().flag("upper", true) ? "GreaterOrEqual" : "LessOrEqual",
                          {iota(size_along(x, -1)), first_kept});
  node.set_output(where(is_kept, x, Tensor::zeros(x.type(), {})));
}

void one_hot(Builder& node) {
  const int64_t axis = node.attributes().integer("axis", -1);
  const Expr depth = reshape(cast(node.input(1), DataType::Int64), {});
  const Expr given = unsqueeze(cast(node.input(0), DataType::Int64), {axis});
  const Expr indices = node.attributes().opset() < 11 ? given : where(less(given, 0), given + depth, given);
  const Expr is_hot = op("Equal", {indices, along_axis(iota(depth), indices, axis)});
  node.set_output(where(is_hot, select(node.input(2), 0, 1), select(node.input(2), 0, 0)));
}

void reverse_sequence(Builder& node) {
  const Expr x = node.input(0);
  const int64_t time_axis = node.attributes().integer("time_axis", 0);
  const Expr times = along_axis(iota(size_along(x, time_axis)), x, time_axis);
  const Expr lengths = along_axis(node.input(1), x, node.attributes().integer("batch_axis", 1));
  const Expr sources = where(less(times, lengths), lengths - 1 - times, times);
  node.set_output(op("GatherElements", {x, op("Expand", {sources, shape_of(x)})}, {{"axis", time_axis}}));
}

void compress(Builder& node) {
  const std::optional<int64_t> axis = node.attributes().find<int64_t>("axis");
  const Expr chosen = select(op("NonZero", {node.input(1)}), 0, 0);
  node.set_output(gather(axis ? node.input(0) : reshape(node.input(0), {-1}), chosen, axis.value_or(0)));
}

void tensor_scatter(Builder& node) {
  const Expr cache = node.input(0);
  const Expr update = node.input(1);
  const int64_t axis = node.attributes().integer("axis", -2);
  Expr places = along_axis(iota(size_along(update, axis)), update, axis);
  if (node.input(2)) places = places + along_axis(node.input(2), update, 0);
  if (node.attributes().choice<bool>("mode", {"linear", "circular"}))
    places = op("Mod", {places, size_along(cache, axis)});
  node.set_output(op("ScatterElements", {cache, op("Expand", {places, shape_of(update)}), update}, {{"axis", axis}}));
}

}  // namespace

void add_rearrangements(Registry& registry) {
  const auto add = [&](std::string name, Arity inputs, void (*composition)(Builder&)) {
    registry.compose(std::move(name), inputs, 1, composition).keeps_narrow_floats();
  };
  add("DepthToSpace", 1, depth_to_space);
  add("SpaceToDepth", 1, space_to_depth);
  add("EyeLike", 1, eye_like);
  add("Trilu", {1, 2}, trilu);
  add("OneHot", 3, one_hot);
  add("ReverseSequence", 2, reverse_sequence);
  add("Compress", 2, compress);
  add("TensorScatter", {2, 3}, tensor_scatter);
}

}  // namespace ortolan
