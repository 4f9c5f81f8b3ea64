#include "ops/conv.h"

#include "kernels/planar_convolution.h"
#include "ops/cast.h"
#include "ops/columns.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// A channels-last copy of `image` whose rows include their padding, which `window` then no longer has.
const View& bind_padded_rows(Binder& binder, const View& image, Window& window) {
  const int64_t margin = std::exchange(window.pads.back(), 0);
  Shape shape = image.shape;
  shape.back() = std::max(margin, window.reach(window.rank() - 1));
  const View& padded = binder.temporary(image.type, shape, order_with_innermost(shape.size(), 1));
  binder.add_step([&image, margin, &padded](Threads threads) { pad_rows(threads, image, margin, padded); }, {"pad"});
  return padded;
}

/// A channels-last copy of `image` that has each channel `repeats` times in a row.
const View& bind_repeated_channels(Binder& binder, const View& image, int64_t repeats) {
  Shape shape = image.shape;
  shape[1] *= repeats;
  const View& repeated = binder.temporary(image.type, shape, order_with_innermost(shape.size(), 1));
  for (int64_t first = 0; first < repeats; ++first)
    binder.copy(binder.slice(repeated, 1, first, image.shape[1], repeats), image);
  return repeated;
}

/// Whether the image may turn out so small that direct convolution is much quicker. For a large filter it never is,
/// since either method then waits for the weights.
bool image_may_be_too_small(const Inputs& inputs) {
  constexpr int64_t kMostCachedWeights = 100 << 10;
  return !inputs.info(0).has_fixed_shape() && product(inputs.shape(1)).number() <= kMostCachedWeights;
}

/// Whether the padding before each axis, repeated after it, gives the same size.
bool is_padded_evenly(const Window& window, const View& image) {
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t room =
        image.shape[axis + 2] + 2 * window.pads[axis] - (window.kernel[axis] - 1) * window.dilations[axis] - 1;
    if (floor_div(room, window.strides[axis]) + 1 != window.output[axis]) return false;
  }
  return true;
}

/// Turns a convolution over one axis into one over columns of width 1.
void add_axis_of_one(Binder& binder, ConvolutionTask& task) {
  const auto widened = [&](const View* view) {
    Shape shape = view->shape;
    shape.push_back(1);
    return &binder.reshape(*view, shape);
  };
  for (const View*& operand : task.tail.operands) operand = widened(&binder.broadcast(*operand, task.out->shape));
  for (const View** view : {&task.out, &task.image, &task.weights}) *view = widened(*view);
  for (Shape* sizes : {&task.window.kernel, &task.window.strides, &task.window.dilations, &task.window.output})
    sizes->push_back(1);
  task.window.pads.push_back(0);
}

/// In the form that any device takes.
void add_dense_convolution(Binder& binder, ConvolutionTask task, StepNote note) {
  const View& out = *task.out;
  const Layout pixels = channels_last(out.rank(), Layout::Packing::Dense);
  if (!is_padded_evenly(task.window, *task.image)) {
    task.image = &bind_zero_padded(binder, *task.image, task.window);
    std::ranges::fill(task.window.pads, 0);
  }
  task.image = &binder.conform(*task.image, pixels);
  task.weights = &binder.conform(*task.weights, pixels);
  if (out.type == task.image->type && pixels.admits(out.shape, out.strides))
    return binder.add_task(std::move(task), note);
  const View& sums = *(task.out = &binder.temporary(task.image->type, out.shape, pixels.order));
  Tail tail = std::exchange(task.tail, {});
  binder.add_task(std::move(task), note);
  add_tail_step(binder, out, sums, std::move(tail));
}

}  // namespace

Dims conv_shape(const Inputs& inputs, const WindowAttributes& window, int64_t groups) {
  const Dims& x = inputs.shape(0);
  const Dims& weights = inputs.shape(1);
  const Dims kernel = spatial_dims(weights);
  window.check(x, kernel);
  require(may_equal(x[1], weights[1] * groups), "the input has {} channels (axis 1), but the weights expect {}", x[1],
          weights[1] * groups);
  require(may_equal(floor_div(weights[0], groups) * groups, weights[0]),
          "{} output channels do not make {} equal groups", weights[0], groups);
  return window.output_shape(x, kernel, weights[0]);
}

void check_bias(const Inputs& inputs, const Dim& channels) {
  require(!inputs.has(2) || (inputs.rank(2) == 1 && may_equal(inputs.shape(2)[0], channels)),
          "the bias must have one value for each of the {} output channels", channels);
}

const View& channel_bias(Binder& binder) {
  Shape shape(binder.node().rank(0) - 1, 1);
  shape[0] = binder.node().shape(2)[0].number();
  return binder.reshape(binder.input(2), shape);
}

Conv::Conv(const Attributes& attributes) : Product(3), window_(attributes), groups_(attributes.count("group", 1)) {}

Dims Conv::product_shape(const Inputs& inputs) const {
  Dims shape = conv_shape(inputs, window_, groups_);
  check_bias(inputs, shape[1]);
  return shape;
}

/// Groups that make a few channels from one are computed as a depthwise convolution, of an image with repeats.
int64_t Conv::computed_groups(const Dims& weights) const {
  const int64_t outputs = weights[0].number();
  return groups_ > 1 && weights[1] == 1 && outputs / groups_ <= kernels().lanes ? outputs : groups_;
}

std::optional<WinogradMethod> Conv::expected_winograd_method(const Inputs& inputs) const {
  constexpr int64_t kTypicalSize = 32;  // Stands in for a size that is free. The choice is made again at bind.
  const Dims& weights = inputs.shape(1);
  Dims image = inputs.info(0).shape.value_or(Dims(weights.size(), Dim::unknown()));
  if (!image[0].is_number()) image[0] = 1;
  const Dims kernel = spatial_dims(weights);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    if (!image[axis + 2].is_number()) image[axis + 2] = window_.axis(axis, kernel).extent() + kTypicalSize;
  }
  return WinogradFilter::best_method({to_shape(weights), groups_}, window_.window(image, kernel), image[0].number());
}

OperatorPtr Conv::prepare(Preparation& preparation) const {
  const Inputs& inputs = preparation.inputs();
  if (!preparation.can_pack(1) || inputs.rank(1) < 3 || inputs.shape(1)[0].number() % groups_ != 0) return nullptr;
  const std::optional<WinogradMethod> winograd =
      accuracy_ != Accuracy::Direct && inputs.rank(1) <= 4 ? expected_winograd_method(inputs) : std::nullopt;
  const bool few_rows = has_few_rows(inputs.info(0).shape, 1);
  const bool may_need_both = winograd && image_may_be_too_small(inputs);
  const auto pack = [&](const Tensor& weights, Allocator allocate) {
    Filters filters;
    if (winograd && accuracy_for(weights, false) != Accuracy::Direct)
      filters.winograd.emplace(view_of(weights), *winograd, allocate);
    if (filters.winograd && !may_need_both) return filters;
    const Accuracy accuracy = filters.winograd ? Accuracy::Direct : accuracy_for(weights, few_rows);
    filters.direct.emplace(view_of(weights), computed_groups(inputs.shape(1)), accuracy, allocate);
    return filters;
  };
  const std::string form = text("filters {} {} {} {} {} {}", groups_, static_cast<int>(accuracy_), few_rows,
                                winograd ? winograd->form : -1, winograd && winograd->keeps_weights, may_need_both);
  const auto prepared = std::make_shared<Conv>(*this);
  prepared->filters_ = preparation.pack<Filters>(1, form, pack);
  return prepared;
}

void Conv::add_own_tail(Binder& binder, Tail& tail) const {
  if (binder.node().has(2)) tail.then(program_of({Opcode::Add}, 2), {&channel_bias(binder)});
}

void Conv::bind_product(Binder& binder, const Shape& shape, const ProductOutput& out) const {
  const Inference& node = binder.node();
  const FilterShape filter(to_shape(node.shape(1)), computed_groups(node.shape(1)));
  Window window = window_.window(node.shape(0), spatial_dims(node.shape(1)));
  const double flops =
      2.0 * static_cast<double>(element_count(shape)) * static_cast<double>(filter.inputs * filter.taps);
  const Layout pixels = channels_last(shape.size(), Layout::Packing::Innermost);
  const bool by_winograd =
      filters_ && filters_->winograd && (!filters_->direct || filters_->winograd->pays(window, shape[0]));
  // convolve() will find the same, for any band.
  const bool by_planes = !by_winograd && convolves_planes(window, filter);
  const View& x = [&]() -> const View& {
    if (by_planes) return binder.input(0);
    if (!by_winograd && wants_padded_rows(window, filter)) return bind_padded_rows(binder, binder.input(0), window);
    return filter.groups == groups_ ? binder.input(0, pixels)
                                    : bind_repeated_channels(binder, binder.input(0), filter.groups / groups_);
  }();

  if (!filters_) {
    return binder.add_step(
        [window, out, &x, &weights = binder.input(1), groups = filter.groups](Threads threads) {
          convolve(threads, x, window, Filter(weights, groups, Accuracy::Direct, kOnHeap), out.destination());
        },
        {"direct", flops});
  }
  const auto compute = [this, out, by_winograd](Threads threads, const View& image, const Window& part,
                                                const Block& sums, int64_t first_pixel) {
    const Destination destination = out.destination(sums, first_pixel);
    if (by_winograd) return filters_->winograd->convolve(threads, image, part, destination);
    convolve(threads, image, part, *filters_->direct, destination);
  };
  const double cycles = cycles_of_products(flops / (by_winograd ? 5 : 2));
  const WindowLayer layer{&x,
                          &out.sums(),
                          window,
                          by_winograd ? filters_->winograd->tile_height() : 1,
                          cycles,
                          compute,
                          by_winograd || filters_->direct->has_independent_pixels()};
  binder.add_layer(layer, {by_winograd ? "winograd" : by_planes ? "planar" : filters_->direct->method(), flops});
}

bool Conv::runs_on_devices(const Inputs& inputs, size_t /*output_count*/) const {
  return inputs.rank(0) >= 3 && inputs.rank(0) <= 5;
}

Axes Conv::order_on_device(size_t input, const Shape& shape) const {
  if (input != 1 || shape.size() < 2) return row_major_order(shape.size());
  const bool is_depthwise = groups_ > 1 && shape[0] == groups_ && shape[1] == 1;
  return order_with_innermost(shape.size(), is_depthwise ? 0 : 1);
}

void Conv::add_product_task(Binder& binder, const View& out, const Tail& tail) const {
  constexpr int64_t kFewestChannelsWorthTurning = 8;
  const Inference& node = binder.node();
  if (product(node.shape(0)) == 0 || product(node.shape(1)) == 0) return add_empty_product(binder, out, tail);
  const DataType type = common_type(out, binder.input(0), binder.input(1));
  const View* image = &cast(binder, binder.input(0), type);
  if (image->shape[1] >= kFewestChannelsWorthTurning)
    image = &binder.conform(*image, channels_last(out.rank(), Layout::Packing::Innermost));
  const View& weights = cast(binder, binder.input(1), type);
  ConvolutionTask task{&out,
                       image,
                       &binder.conform(weights, {order_on_device(1, weights.shape), Layout::Packing::Dense}),
                       window_.window(node.shape(0), spatial_dims(node.shape(1))),
                       groups_,
                       tail,
                       accuracy_on_device(node)};
  if (task.window.rank() == 1) add_axis_of_one(binder, task);
  const StepNote note{
      "", 2.0 * static_cast<double>(element_count(out.shape)) * static_cast<double>(element_count(weights.shape, 1))};
  if (out.type == type && binder.has_kernel_for(task)) return binder.add_task(std::move(task), note);
  add_dense_convolution(binder, std::move(task), note);
}

void add_convolution(Registry& registry) {
  registry.add<Conv>("Conv", {2, 3}).otherwise(conv_by_columns);
}

}  // namespace ortolan
