// Taking tensors apart, which gives views, and joining them, which their producers have mostly done already.
#include "ops/slicing.h"

#include "ops/operators.h"

namespace ortolan {
namespace {

class Slice final : public PortableOperator {
 public:
  void infer_types(Inference& node) const override {
    for (const size_t index : {kStarts, kEnds, kAxes, kSteps}) node.require_type(index, IndexTypes::contains);
    node.set_type(node.type(0));
  }

  void infer_shapes(Inference& node) const override {
    const std::optional<Cuts> cuts = resolve(node);
    Dims shape = cuts ? node.shape(0) : Dims(node.rank(0), Dim::unknown());
    for (const Cut& cut : cuts.value_or(Cuts())) shape[cut.axis] = cut.count;
    node.set_shape(std::move(shape));
  }

  std::optional<Dims> infer_contents(const Inference& node) const override {
    const std::optional<Dims> all = node.contents(0);
    const std::optional<Cuts> cuts = resolve(node);
    if (!all || !cuts || cuts->size() != 1 || !cuts->back().start.is_number()) return std::nullopt;
    const Cut& cut = cuts->back();
    Dims part;
    for (int64_t i = 0; i < cut.count.number(); ++i) part.push_back((*all)[cut.start.number() + i * cut.step]);
    return part;
  }

  void bind(Binder& binder) const override {
    const View* part = &binder.input(0);
    for (const Cut& cut : resolve(binder.node()).value_or(Cuts())) {
      part = &binder.slice(*part, cut.axis, cut.start.number(), cut.count.number(), cut.step);
    }
    binder.set_output(0, *part);
  }

 private:
  enum : size_t { kStarts = 1, kEnds, kAxes, kSteps };

  struct Cut {
    size_t axis;
    Dim start;
    Dim count;
    int64_t step;
  };
  using Cuts = SmallVector<Cut, 2>;

  static std::optional<Cuts> resolve(const Inputs& node) {
    const std::optional<Dims> starts = node.dims(kStarts);
    const std::optional<Dims> ends = node.dims(kEnds);
    if (!starts || !ends) return std::nullopt;
    const size_t count = starts->size();
    const Axes first_axes = row_major_order(count);
    const std::optional<Shape> axes =
        node.has(kAxes) ? node.numbers(kAxes) : Shape(first_axes.begin(), first_axes.end());
    const std::optional<Shape> steps = node.has(kSteps) ? node.numbers(kSteps) : Shape(count, 1);
    if (!axes || !steps) return std::nullopt;
    require(ends->size() == count && axes->size() == count && steps->size() == count,
            "starts, ends, axes and steps must have the same length");

    Cuts cuts;
    for (const size_t axis : resolve_axes(*axes, node.rank(0))) {
      const size_t i = cuts.size();
      cuts.push_back(cut_axis(axis, node.shape(0)[axis], (*starts)[i], (*ends)[i], (*steps)[i]));
    }
    return cuts;
  }

  static Cut cut_axis(size_t axis, const Dim& size, const Dim& start, const Dim& end, int64_t step) {
    constexpr int64_t kBeyondAnySize = int64_t{1} << 50;
    require(step != 0, "a step cannot be 0");
    step = std::clamp(step, -kBeyondAnySize, kBeyondAnySize);

    // An index counts from the end if negative, and is then kept within [low, high].
    const auto position = [&](const Dim& index, int64_t low, const Dim& high) {
      if (index.is_non_negative()) return min(index, high);
      if (!index.is_number()) return Dim::unknown();
      return min(index.number() < -kBeyondAnySize ? low : max(index + size, low), high);
    };
    const Dim first = position(start, 0, step > 0 ? size : size - 1);
    const Dim last = step > 0 ? position(end, 0, size) : position(end, -1, size - 1);
    return {axis, first, ceil_div(max(step > 0 ? last - first : first - last, 0), std::abs(step)), step};
  }
};

}  // namespace

Dims Split::even_sizes(const Dim& total, size_t count) const {
  const auto parts = static_cast<int64_t>(count);
  Dims sizes(count, ceil_div(total, parts));
  if (last_may_be_smaller_) sizes.back() = total - sizes[0] * (parts - 1);
  require(may_equal(sizes[0] * (parts - 1) + sizes.back(), total) && may_reach(sizes.back(), 0),
          "size {} cannot be split into {} equal parts", total, parts);
  return sizes;
}

void Split::infer_shapes(Inference& node) const {
  Dims shape = node.shape(0);
  const size_t split_axis = axis(shape.size());
  const size_t count = node.output_count();
  Dims sizes;
  if (node.has(1)) {
    sizes = node.dims(1).value_or(Dims(count, Dim::unknown()));
    require(sizes.size() == count, "there are {} sizes for {} outputs", sizes.size(), count);
    Dim total = 0;
    for (const Dim& size : sizes) total = total + size;
    require(may_equal(total, shape[split_axis]), "the sizes {} do not add up to {}, the size of axis {}", sizes,
            shape[split_axis], split_axis);
  } else {
    sizes = even_sizes(shape[split_axis], count);
  }
  for (size_t output = 0; output < count; ++output) {
    shape[split_axis] = sizes[output];
    node.set_shape(shape, output);
  }
}

void Split::bind(Binder& binder) const {
  const View& whole = binder.input(0);
  const size_t split_axis = axis(whole.rank());
  int64_t start = 0;
  for (size_t output = 0; output < binder.node().output_count(); ++output) {
    const int64_t size = binder.output_shape(output)[split_axis];
    binder.set_output(output, binder.slice(whole, split_axis, start, size));
    start += size;
  }
}

void Concat::infer_types(Inference& node) const {
  node.require_same_type();
  node.set_type(node.type(0));
}

void Concat::infer_shapes(Inference& node) const {
  Dims shape = node.shape(0);
  const size_t joined = joined_axis(shape.size());
  for (size_t index = 1; index < node.count(); ++index) {
    const Dims& next = node.shape(index);
    require(next.size() == shape.size(), "input {} has rank {}, but input 0 has rank {}", index, next.size(),
            shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      require(axis == joined || may_equal(next[axis], shape[axis]),
              "the inputs may differ only in axis {}, but axis {} has sizes {} and {}", joined, axis, shape[axis],
              next[axis]);
      if (axis == joined) shape[axis] = shape[axis] + next[axis];
      if (axis != joined && next[axis].is_number()) shape[axis] = next[axis];
    }
  }
  node.set_shape(std::move(shape));
}

std::optional<Dims> Concat::infer_contents(const Inference& node) const {
  Dims joined;
  for (size_t index = 0; index < node.count(); ++index) {
    const std::optional<Dims> part = node.contents(index);
    if (!part) return std::nullopt;
    for (const Dim& element : *part) joined.push_back(element);
  }
  return joined;
}

void Concat::bind(Binder& binder) const {
  const size_t joined = joined_axis(binder.node().rank(0));
  const View* largest = &binder.input(0);
  for (size_t index = 1; index < binder.node().count(); ++index) {
    if (binder.node().shape(index)[joined].number() > largest->shape[joined]) largest = &binder.input(index);
  }

  const View& out = binder.output(0, {memory_order(*largest), Layout::Packing::Any});
  int64_t start = 0;
  for (size_t index = 0; index < binder.node().count(); ++index) {
    const View& part = binder.input(index);
    binder.copy(binder.slice(out, joined, start, part.shape[joined]), part);
    start += part.shape[joined];
  }
}

void add_slicing(Registry& registry) {
  registry.add<Slice>("Slice", {3, 5})
      .formerly_attribute(1, "starts")
      .formerly_attribute(2, "ends")
      .formerly_attribute(3, "axes");
  registry.add<Split>("Split", {1, 2}, {1, Arity::kAny}).formerly_attribute(1, "split");
  registry.add<Concat>("Concat", {1, Arity::kAny});
}

}  // namespace ortolan
