#include "ops/columns.h"

#include "ops/compose.h"
#include "ops/conv.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// Zeros for an image of `shape` and all the padding that `window` reaches.
const View& bind_canvas(Binder& binder, DataType type, Shape shape, const Axes& order, const Window& window) {
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] = std::max(window.reach(axis), shape[axis + 2] + window.pads[axis]);
  }
  const View& canvas = binder.temporary(type, shape, order);
  fill_with_zeros(binder, canvas);
  return canvas;
}

const View& image_on(Binder& binder, const View& canvas, const Shape& shape, const Window& window) {
  const View* image = &canvas;
  for (size_t axis = 0; axis < window.rank(); ++axis)
    image = &binder.slice(*image, axis + 2, window.pads[axis], shape[axis + 2]);
  return *image;
}

/// One tap of dense columns, as [batch, channels, pixels...].
const View& tap_of_columns(Binder& binder, const View& columns, int64_t channels, const Window& window, int64_t tap) {
  Shape shape = window.output;
  shape.insert(0, channels);
  shape.insert(0, columns.shape[0]);
  const View& by_tap =
      binder.reshape(columns, {columns.shape[0], channels, window.tap_count(), element_count(window.output)});
  return binder.reshape(binder.slice(by_tap, 2, tap, 1), shape);
}

/// Takes an image and a convolution's weights, and gives [batch, channels, taps, pixels...].
class ImageToColumns final : public Operator {
 public:
  explicit ImageToColumns(const Attributes& attributes) : window_(attributes) {}

  void infer_shapes(Inference& node) const override {
    const Dims kernel = spatial_dims(node.shape(1));
    window_.check(node.shape(0), kernel);
    Dims shape = window_.output_shape(node.shape(0), kernel, node.shape(0)[1]);
    shape.insert(2, product(kernel));
    node.set_shape(std::move(shape));
  }

  void bind(Binder& binder) const override {
    const Window window = window_.window(binder.node().shape(0), spatial_dims(binder.node().shape(1)));
    const View& padded = bind_zero_padded(binder, binder.input(0), window);
    const View& columns = binder.dense_output();
    for (int64_t tap = 0; tap < window.tap_count(); ++tap) {
      binder.copy(tap_of_columns(binder, columns, columns.shape[1], window, tap),
                  view_of_tap(binder, padded, window, tap));
    }
  }

 private:
  WindowAttributes window_;
};

class Col2Im final : public PortableOperator {
 public:
  explicit Col2Im(const Attributes& attributes) : window_(attributes) {}

  void infer_types(Inference& node) const override {
    node.require_type(0, Floats::contains);
    node.set_type(node.type(0));
  }

  void infer_shapes(Inference& node) const override {
    const Dims& columns = node.shape(0);
    require(columns.size() == 3, "the input must be [batch, channels x taps, positions]");
    std::optional<Dims> shape = node.dims(1);
    const std::optional<Dims> kernel = node.dims(2);
    if (!shape || !kernel) return;
    shape->insert(0, floor_div(columns[1], product(*kernel)));
    shape->insert(0, columns[0]);
    window_.check(*shape, *kernel);
    const Dim positions = product(window_.output_shape(*shape, *kernel, 1), 2);
    require(may_equal(columns[1], (*shape)[1] * product(*kernel)) && may_equal(columns[2], positions),
            "block {} has {} taps and {} positions in the image, which the input does not fit", *kernel,
            product(*kernel), positions);
    node.set_shape(std::move(*shape));
  }

  void bind(Binder& binder) const override {
    const Shape shape = binder.output_shape();
    const Window window = window_.window(to_dims(shape), binder.node().dims(2).value_or(Dims()));
    const View& columns = binder.dense_input(0);
    const auto of_tap = [&](int64_t tap) -> const View& {
      return tap_of_columns(binder, columns, shape[1], window, tap);
    };
    binder.set_output(0, bind_overlapping_taps(binder, shape, row_major_order(shape.size()), window, of_tap));
  }

 private:
  WindowAttributes window_;
};

void integer_col2im(Builder& node) {
  const Expr sums =
      op("Col2Im", {cast(node.input(0), DataType::Float64), node.input(1), node.input(2)}, node.attributes());
  node.set_output(cast(sums, node.input(0).type()));
}

Expr with_bias(const Expr& y, const Expr& bias) {
  return bias ? y + along_axis(bias, y, 1) : y;
}

}  // namespace

void fill_with_zeros(Binder& binder, const View& view) {
  binder.copy(view, binder.constant(Tensor::zeros(view.type, {})));
}

const View& bind_zero_padded(Binder& binder, const View& image, const Window& window) {
  const View& canvas = bind_canvas(binder, image.type, image.shape, row_major_order(image.rank()), window);
  binder.copy(image_on(binder, canvas, image.shape, window), image);
  return canvas;
}

const View& bind_overlapping_taps(Binder& binder, const Shape& shape, const Axes& order, const Window& window,
                                  FunctionRef<const View&(int64_t tap)> of_tap) {
  const View& canvas = bind_canvas(binder, binder.node().type(0), shape, order, window);
  for (int64_t tap = 0; tap < window.tap_count(); ++tap)
    add_accumulation_step(binder, view_of_tap(binder, canvas, window, tap), of_tap(tap));
  return image_on(binder, canvas, shape, window);
}

const View& view_of_tap(Binder& binder, const View& padded, const Window& window, int64_t tap) {
  const View* view = &padded;
  for (size_t axis = window.rank(); axis-- > 0; tap /= window.kernel[axis]) {
    view = &binder.slice(*view, axis + 2, tap % window.kernel[axis] * window.dilations[axis], window.output[axis],
                         window.strides[axis]);
  }
  return *view;
}

Expr multiply_columns(const Expr& columns, const Expr& weights, const Expr& bias, int64_t groups) {
  const Expr batch = size_along(columns, 0);
  const Expr pixels = shape_of(columns, 3);
  const Expr rows = reshape(weights, {groups, size_along(weights, 0) / groups, -1});
  const Expr sums = op("MatMul", {rows, reshape(columns, {batch, groups, -1, op("ReduceProd", {pixels})})});
  return with_bias(reshape(sums, {batch, size_along(weights, 0), pixels}), bias);
}

void conv_by_columns(Builder& node) {
  const Expr columns = node.add(std::make_shared<ImageToColumns>(node.attributes()), {node.input(0), node.input(1)})[0];
  node.set_output(multiply_columns(columns, node.input(1), node.input(2), node.attributes().count("group", 1)));
}

void conv_transpose_by_columns(Builder& node) {
  const Attributes& attributes = node.attributes();
  const Expr x = node.input(0);
  const Expr weights = node.input(1);
  const int64_t rank = weights.rank() - 2;
  const int64_t groups = attributes.count("group", 1);
  const auto list = [&](std::string_view name, int64_t count, int64_t otherwise) {
    const Ints given = attributes.integers(name);
    return list_of(node, {given.empty() ? Ints(std::max<int64_t>(count, 0), otherwise) : given});
  };
  const Expr positions = op("ReduceProd", {shape_of(x, 2)});
  const Expr rows = transpose(reshape(weights, {groups, size_along(weights, 0) / groups, -1}), {0, 2, 1});
  const Expr columns = op("MatMul", {rows, reshape(x, {size_along(x, 0), groups, -1, positions})});
  const Expr reached =
      (shape_of(x, 2) - 1) * list("strides", rank, 1) + (shape_of(weights, 2) - 1) * list("dilations", rank, 1) + 1;
  const Expr full = op("Col2Im", {reshape(columns, {size_along(x, 0), -1, positions}), reached, shape_of(weights, 2)},
                       attributes.only({"strides", "dilations"}));

  const WindowAttributes window(attributes);
  const Expr extended = reached + list("output_padding", rank, 0);
  Expr start = slice(list("pads", 2 * rank, 0), 0, 0, rank);
  Expr size = extended - start - slice(list("pads", 2 * rank, 0), 0, rank, kToTheEnd);
  const bool has_shape = !attributes.integers("output_shape").empty();
  if (has_shape || window.pads_to_same_size()) {
    size =
        has_shape ? slice(list("output_shape", 0, 0), 0, -rank, kToTheEnd) : shape_of(x, 2) * list("strides", rank, 1);
    start = (op("Max", {extended - size, 0}) + (window.auto_pad() == AutoPad::SameUpper ? 0 : 1)) / 2;
  }
  const Expr grown = op(
      "Pad", {full, concat({start * 0, op("Max", {start + size - reached, 0})}, 0), Argument(), axes_from(weights, 2)});
  node.set_output(with_bias(op("Slice", {grown, start, start + size, axes_from(weights, 2)}), node.input(2)));
}

void add_columns(Registry& registry) {
  registry.add<Col2Im>("Col2Im", 3).otherwise(integer_col2im);
}

}  // namespace ortolan
