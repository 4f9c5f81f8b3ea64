// Operators that surround or repeat a tensor, as copies between views.
#include "graph/binder.h"
#include "ops/cast.h"
#include "ops/compose.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

class Pad final : public PortableOperator {
 public:
  explicit Pad(const Attributes& attributes)
      : mode_(attributes.choice<Mode>("mode", {"constant", "reflect", "edge", "wrap"})) {}

  void infer_types(Inference& node) const override {
    node.require_type(kPads, IndexTypes::contains);
    node.require_type(kAxes, IndexTypes::contains);
    node.set_type(node.type(0));
  }

  void infer_shapes(Inference& node) const override {
    require(!node.has(kValue) || !may_reach(product(node.shape(kValue)), 2) || !all_numbers(node.shape(kValue)),
            "the value must be a single one");
    Dims shape = node.shape(0);
    const Dims pads = pads_of_all_axes(node);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Dim& before = pads[axis];
      const Dim& after = pads[shape.size() + axis];
      const Dim size = shape[axis] + before + after;
      require(
          mode_ == Mode::Constant || may_reach(shape[axis] + min(before, 0) + min(after, 0), 1) || may_equal(size, 0),
          "nothing is left of axis {} to pad it with", axis);
      shape[axis] = size;
    }
    node.set_shape(std::move(shape));
  }

  void bind(Binder& binder) const override {
    const Shape pads = to_shape(pads_of_all_axes(binder.node()));
    const View* kept = &binder.input(0);
    if (std::ranges::count(pads, 0) == std::ssize(pads)) return binder.set_output(0, *kept);
    const View& out = binder.output(0, {memory_order(*kept), Layout::Packing::Any});
    const size_t rank = out.rank();

    // `rings[axis]` spans all of that axis and the ones after it, and only the input's part of those before.
    std::vector<const View*> rings{&out};
    Shape starts;
    for (size_t axis = 0; axis < rank; ++axis) {
      const int64_t size = std::max<int64_t>(
          kept->shape[axis] + std::min<int64_t>(pads[axis], 0) + std::min<int64_t>(pads[rank + axis], 0), 0);
      starts.push_back(std::clamp<int64_t>(pads[axis], 0, out.shape[axis]));
      kept = &binder.slice(*kept, axis, -std::clamp<int64_t>(pads[axis], -kept->shape[axis], 0), size);
      rings.push_back(&binder.slice(*rings.back(), axis, starts.back(), size));
    }
    binder.copy(*rings.back(), *kept);
    for (size_t axis = rank; axis-- > 0;) {
      const View& ring = *rings[axis];
      const int64_t size = kept->shape[axis];
      fill_front(binder, ring, axis, starts[axis], size);
      fill_front(binder, binder.slice(ring, axis, ring.shape[axis] - 1, ring.shape[axis], -1), axis,
                 ring.shape[axis] - starts[axis] - size, size);
    }
  }

 private:
  enum class Mode { Constant, Reflect, Edge, Wrap };
  enum : size_t { kPads = 1, kValue, kAxes };

  static Dims pads_of_all_axes(const Inputs& node) {
    const size_t rank = node.rank(0);
    const std::optional<Dims> given = node.dims(kPads);
    const std::optional<Shape> listed = node.numbers(kAxes);
    if (!given || (node.has(kAxes) && !listed)) return Dims(2 * rank, Dim::unknown());
    const Axes axes = listed ? resolve_axes(*listed, rank) : row_major_order(rank);
    require(given->size() == 2 * axes.size(), "pads must have two entries for each of the {} axes", axes.size());
    Dims pads(2 * rank, 0);
    for (size_t i = 0; i < axes.size(); ++i) {
      pads[axes[i]] = (*given)[i];
      pads[rank + axes[i]] = (*given)[axes.size() + i];
    }
    return pads;
  }

  /// Fills the `missing` elements at the front of an axis, after which come the input's `size` elements.
  void fill_front(Binder& binder, const View& ring, size_t axis, int64_t missing, int64_t size) const {
    if (missing == 0) return;
    const auto part = [&](int64_t start, int64_t count, int64_t step = 1) -> const View& {
      return binder.slice(ring, axis, start, count, step);
    };
    if (mode_ == Mode::Constant) {
      const bool has_value = binder.node().has(kValue) && product(binder.node().shape(kValue)) == 1;
      const View& value =
          has_value ? binder.view(binder.input(kValue), {}, {}) : binder.constant(Tensor::zeros(ring.type, {}));
      return binder.copy(part(0, missing), cast(binder, value, ring.type));
    }
    if (mode_ == Mode::Edge || size == 1) return binder.copy(part(0, missing), part(missing, 1));

    const int64_t end = missing + size;
    if (mode_ == Mode::Reflect) {
      const int64_t count = std::min(missing, size - 1);
      binder.copy(part(missing - count, count), part(missing + count, count, -1));
      missing -= count;
    }
    // The rest repeats, so each copy can be twice as long as the one before.
    const int64_t period = mode_ == Mode::Wrap ? size : 2 * (size - 1);
    while (missing > 0) {
      const int64_t shift = (end - missing) / period * period;
      const int64_t count = std::min(missing, shift);
      missing -= count;
      binder.copy(part(missing, count), part(missing + shift, count));
    }
  }

  Mode mode_;
};

class Tile final : public Operator {
 public:
  bool runs_on_devices(const Inputs& inputs, size_t /*output_count*/) const override {
    return 2 * inputs.rank(0) <= kMostDeviceAxes;
  }

  void infer_types(Inference& node) const override {
    node.require_type(1, IndexTypes::contains);
    node.set_type(node.type(0));
  }

  void infer_shapes(Inference& node) const override {
    Dims shape = node.shape(0);
    const Dims repeats = node.dims(1).value_or(Dims(shape.size(), Dim::unknown()));
    require(repeats.size() == shape.size(), "repeats must have one entry for each axis");
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * repeats[axis];
    node.set_shape(std::move(shape));
  }

  void bind(Binder& binder) const override {
    const View& x = binder.input(0);
    const View& out = binder.output(0, {memory_order(x), Layout::Packing::Any});
    Shape shape;
    Strides from;
    Strides to;
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      for (const int64_t size : {out.shape[axis] / x.shape[axis], x.shape[axis]}) shape.push_back(size);
      for (const int64_t stride : {int64_t{0}, x.strides[axis]}) from.push_back(stride);
      for (const int64_t stride : {out.strides[axis] * x.shape[axis], out.strides[axis]}) to.push_back(stride);
    }
    binder.copy(binder.view(out, shape, to), binder.view(x, shape, from));
  }
};

void center_crop_pad(Builder& node) {
  const Expr x = node.input(0);
  const std::optional<Ints> listed = node.attributes().find<Ints>("axes");
  const Expr axes = listed ? list_of(node, {*listed}) : axes_from(x, 0);
  const Expr change = cast(node.input(1), DataType::Int64) - gather(shape_of(x), axes);
  node.set_output(op("Pad", {x, concat({change / 2, change - change / 2}, 0), Argument(), axes}));
}

}  // namespace

void add_padding(Registry& registry) {
  registry.add<Pad>("Pad", {2, 4})
      .formerly_attribute(1, "paddings")
      .formerly_attribute(1, "pads")
      .formerly_attribute(2, "value");
  registry.add<Tile>("Tile", 2);
  registry.compose("CenterCropPad", 2, 1, center_crop_pad).keeps_narrow_floats();
}

}  // namespace ortolan
