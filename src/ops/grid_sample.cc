// Operators that read an image at computed points.
#include <cmath>

#include "ops/blend.h"
#include "ops/cast.h"
#include "ops/columns.h"
#include "ops/compose.h"
#include "ops/conv.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

class GridSample final : public Operator {
 public:
  /// With `takes_pixels`, the grid holds positions in pixels rather than from -1 to 1.
  explicit GridSample(const Attributes& attributes, bool takes_pixels = false)
      : mode_(static_cast<Mode>(attributes.choice<int>("mode", {"linear", "cubic", "nearest", "bilinear", "bicubic"}) %
                                3)),
        border_(attributes.choice<Border>("padding_mode", {"zeros", "border", "reflection"})),
        aligns_corners_(attributes.flag("align_corners")),
        takes_pixels_(takes_pixels) {}

  void infer_types(Inference& node) const override {
    node.require_type(0, Floats::contains);
    node.require_type(1, Floats::contains);
    node.set_type(node.type(0));
  }

  void infer_shapes(Inference& node) const override {
    const Dims& x = node.shape(0);
    Dims shape = node.shape(1);
    require(x.size() > 2 && shape.size() == x.size() && may_equal(shape[0], x[0]) &&
                may_equal(shape.back(), std::ssize(x) - 2),
            "the grid must be [batch, points..., one coordinate for each spatial axis]");
    shape.pop_back();
    shape.insert(1, x[1]);
    require(product(x, 2) != 0 || may_equal(product(shape), 0), "the image is empty");
    node.set_shape(std::move(shape));
  }

  void bind(Binder& binder) const override {
    const size_t rank = binder.node().rank(0);
    const View& x = binder.input(0, channels_last(rank, Layout::Packing::Innermost));
    const View& grid = cast(binder, binder.dense_input(1), x.type);
    const View& out = binder.output(0, channels_last(rank, Layout::Packing::Dense));
    binder.add_step([this, &x, &grid, &out](Threads threads) {
      threads.for_ranges(element_count(out.shape) / x.shape[1], static_cast<double>(100 + 2 * x.shape[1]),
                         [&](int64_t first, int64_t last) {
                           Floats::visit(x.type, [&]<class T>() { sample<T>(x, grid, first, last, out); });
                         });
    });
  }

 private:
  enum class Mode { Linear, Cubic, Nearest };
  enum class Border { Zeros, Edge, Reflect };

  template <class T>
  void sample(const View& x, const View& grid, int64_t first, int64_t last, const View& out) const {
    const int64_t channels = x.shape[1];
    const int64_t axes = grid.shape.back();
    const int64_t points_per_image = element_count(out.shape, 2);
    std::fill(out.as<T>() + first * channels, out.as<T>() + last * channels, T{0});
    Blend blend;
    for (int64_t point = first; point < last; ++point) {
      blend.reset();
      for (int64_t i = 0; i < axes; ++i) {
        const size_t axis = x.rank() - 1 - i;  // The coordinates go from the last axis to the first.
        std::array<WeightedPixel, 4> taps;
        blend.spread(find_taps(position_of(grid.as<T>()[point * axes + i], x.shape[axis]), x.shape[axis],
                               x.strides[axis], taps));
      }
      blend.add_to(out.as<T>() + point * channels, x.as<T>() + point / points_per_image * x.strides[0], channels);
    }
  }

  template <class T>
  double position_of(T coordinate, int64_t size) const {
    if (takes_pixels_) return coordinate;
    return aligns_corners_ ? (coordinate + 1) / 2 * static_cast<T>(size - 1)
                           : ((coordinate + 1) * static_cast<T>(size) - 1) / 2;
  }

  /// Brings a position within the image, as the border says.
  double fold_in(double position, int64_t size) const {
    const auto last = static_cast<double>(size - 1);
    if (border_ == Border::Reflect && (position < 0 || position > last)) {
      const double margin = aligns_corners_ ? 0 : 0.5;
      const double span = last + 2 * margin;
      position = span - std::fabs(std::fmod(std::fabs(position + margin), 2 * span) - span) - margin;
    }
    return border_ == Border::Zeros ? position : position > 0 ? std::min(position, last) : 0;
  }

  std::span<const WeightedPixel> find_taps(double position, int64_t size, int64_t stride,
                                           std::array<WeightedPixel, 4>& taps) const {
    size_t count = 0;
    const auto add = [&](double pixel, double weight) {
      if (pixel >= 0 && pixel < static_cast<double>(size))
        taps[count++] = {static_cast<int64_t>(pixel) * stride, weight};
    };
    if (mode_ != Mode::Cubic) position = fold_in(position, size);
    const double below = std::floor(position);
    if (mode_ == Mode::Nearest) {
      add(std::nearbyint(position), 1);
    } else if (mode_ == Mode::Linear) {
      add(below, 1 - (position - below));
      add(below + 1, position - below);
    } else {
      for (int tap = -1; tap <= 2; ++tap) add(fold_in(below + tap, size), cubic_weight(below + tap - position, -0.75));
    }
    return {taps.data(), count};
  }

  Mode mode_;
  Border border_;
  bool aligns_corners_;
  bool takes_pixels_;
};

void integer_grid_sample(Builder& node) {
  const Expr x = node.input(0);
  node.set_output(
      cast(op("GridSample", {cast(x, DataType::Float64), cast(node.input(1), DataType::Float64)}, node.attributes()),
           x.type()));
}

/// Lists, one for each axis, as the coordinates of a grid: [sizes..., axes], with the last axis's coordinate first.
Expr mesh(const std::vector<Expr>& lists) {
  Sizes sizes;
  for (const Expr& list : lists) sizes.emplace_back(shape_of(list));
  sizes.emplace_back(1);
  const Expr shape = list_of(lists[0].builder(), sizes);
  Arguments coordinates;
  for (size_t axis = lists.size(); axis-- > 0;)
    coordinates.emplace_back(op("Expand", {reshape(lists[axis], {-1, Ints(lists.size() - axis, 1)}), shape}));
  return concat(coordinates, -1);
}

void affine_grid(Builder& node) {
  const Expr theta = node.input(0);
  const int64_t rank = theta.dim(1).is_number() ? theta.fixed_size(1) : node.input(1).fixed_size(0) - 2;
  require(rank == 2 || rank == 3, "theta must be [batch, 2, 3] or [batch, 3, 4]");
  std::vector<Expr> lists;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Expr count = select(node.input(1), 0, axis + 2);
    const Expr size = cast(count, theta.type());
    const Expr places = cast(iota(count), theta.type());
    lists.push_back(node.attributes().flag("align_corners") ? places * 2 / op("Max", {size - 1, 1}) - 1
                                                            : (places * 2 + 1) / size - 1);
  }
  const Expr points = op("Pad", {reshape(mesh(lists), {-1, rank}), Ints{0, 0, 0, 1}, number(node, theta.type(), 1)});
  node.set_output(reshape(op("MatMul", {points, transpose(theta, {0, 2, 1})}),
                          {size_along(theta, 0), slice(node.input(1), 0, 2, kToTheEnd), rank}));
}

/// Each offset group becomes an image of the batch, which is sampled into columns.
void deform_conv(Builder& node) {
  const Expr x = node.input(0);
  const Expr weights = node.input(1);
  const Expr offsets = node.input(2);
  const int64_t rank = weights.rank() - 2;
  require(rank > 0, "the kernel has no spatial axes");
  const WindowAttributes window(node.attributes());
  std::vector<Expr> tap_places;
  std::vector<Expr> pixel_places;
  for (int64_t index = 0; index < rank; ++index) {
    const WindowAxis axis = window.axis(index, Dims(rank, 1));
    tap_places.push_back(iota(size_along(weights, index + 2)) * axis.dilation);
    pixel_places.push_back(iota(size_along(offsets, index + 2)) * axis.stride - axis.pad_before.number());
  }
  const Expr regular =
      cast(reshape(mesh(tap_places), {-1, 1, rank}) + reshape(mesh(pixel_places), {-1, rank}), x.type());
  const Expr taps = size_along(regular, 0);
  const Expr images = size_along(x, 0) * node.attributes().integer("offset_group", 1);
  const Expr shifts = slice(transpose(reshape(offsets, {images, taps, rank, -1}), {0, 1, 3, 2}), 3, -1, INT64_MIN, -1);
  const Expr grid = reshape(regular + shifts, {images, -1, shape_of(offsets, 3), rank});

  const Expr sampled =
      node.add(std::make_shared<GridSample>(Attributes(), true), {reshape(x, {images, -1, shape_of(x, 2)}), grid})[0];
  const Expr masked = node.input(4) ? sampled * reshape(node.input(4), {images, 1, shape_of(sampled, 2)}) : sampled;
  const Expr columns = reshape(masked, {shape_of(x, 0, 2), taps, shape_of(offsets, 2)});
  node.set_output(multiply_columns(columns, weights, node.input(3), node.attributes().count("group", 1)));
}

}  // namespace

void add_grid_sampling(Registry& registry) {
  registry.add<GridSample>("GridSample", 2).otherwise(integer_grid_sample);
  registry.compose("AffineGrid", 2, 1, affine_grid);
  registry.compose("DeformConv", {3, 5}, 1, deform_conv);
}

}  // namespace ortolan
