// Operators that move or choose elements by a formula, mostly composed from views, gathers and comparisons.
#include "graph/binder.h"
#include "ops/compose.h"
#include "ops/one_hot.h"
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
  const Expr is_one = op("Equal", {diagonal_numbers(x), node.attributes().wide_integer("k", 0)});
  node.set_output(cast(is_one, node.attributes().data_type("dtype", x.type())));
}

class Trilu final : public Operator {
 public:
  explicit Trilu(const Attributes& attributes) : is_upper_(attributes.flag("upper", true)) {}

  void infer_types(Inference& node) const override {
    node.require_type(1, TypeList<int64_t>::contains);
    node.set_type(node.type(0));
  }

  void infer_shapes(Inference& node) const override {
    require(node.rank(0) >= 2, "the input must have at least 2 axes");
    require(!node.has(1) || may_equal(product(node.shape(1)), 1), "k must be one number");
    node.set_shape(node.shape(0));
  }

  void bind(Binder& binder) const override {
    const View* k = binder.node().has(1) ? &binder.input(1) : nullptr;
    binder.add_step([this, k, &x = binder.dense_input(0), &out = binder.dense_output()](Threads threads) {
      visit_width(x.type, [&]<class T>() { keep_triangle<T>(threads, x, k == nullptr ? 0 : *k->as<int64_t>(), out); });
    });
  }

 private:
  template <class T>
  void keep_triangle(Threads threads, const View& x, int64_t k, const View& out) const {
    const int64_t rows = x.shape[x.rank() - 2];
    const int64_t length = x.shape.back();
    const int64_t first_border = std::clamp(k, -rows, length) + (is_upper_ ? 0 : 1);
    threads.for_ranges(element_count(x.shape) / length, static_cast<double>(length) / 2,
                       [&](int64_t first, int64_t last) {
                         for (int64_t row = first; row < last; ++row) {
                           const int64_t border = std::clamp<int64_t>(first_border + row % rows, 0, length);
                           const int64_t kept = is_upper_ ? border : 0;
                           const int64_t kept_count = is_upper_ ? length - border : border;
                           T* to = out.as<T>() + row * length;
                           std::copy_n(x.as<T>() + row * length + kept, kept_count, to + kept);
                           std::fill_n(to + (is_upper_ ? 0 : border), length - kept_count, T());
                         }
                       });
  }

  bool is_upper_;
};

void one_hot_of_any_indices(Builder& node) {
  const Expr depth = reshape(cast(node.input(1), DataType::Int64), {});
  const Expr given = cast(node.input(0), DataType::Int64);
  const Expr indices = node.attributes().opset() < 11 ? given : where(less(given, 0), given + depth, given);
  node.set_output(one_hot(indices, reshape(depth, {1}), node.input(2), node.attributes().integer("axis", -1)));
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
  registry.add<Trilu>("Trilu", {1, 2});
  add("OneHot", 3, one_hot_of_any_indices);
  add("ReverseSequence", 2, reverse_sequence);
  add("Compress", 2, compress);
  add("TensorScatter", {2, 3}, tensor_scatter);
}

}  // namespace ortolan
