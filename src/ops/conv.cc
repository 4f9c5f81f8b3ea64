#include "ops/conv.h"

#include <cmath>

#include "ops/columns.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// Whole-number weights count or difference things, and weights of one sign average them. Their users may rely on an
/// exact result, or on zeros staying zeros.
bool look_designed(std::span<const float> weights) {
  return std::ranges::all_of(weights, [](float weight) { return weight == std::trunc(weight); }) ||
         std::ranges::all_of(weights, [](float weight) { return weight >= 0; }) ||
         std::ranges::all_of(weights, [](float weight) { return weight <= 0; });
}

/// A channels-last copy of `image` whose rows include their padding, which `window` then no longer has.
const View& bind_padded_rows(Binder& binder, const View& image, Window& window) {
  const int64_t margin = std::exchange(window.pads.back(), 0);
  Shape shape = image.shape;
  shape.back() = std::max(margin, (window.output.back() - 1) * window.strides.back() + window.kernel.back());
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

}  // namespace

int64_t group_count(const Attributes& attributes) {
  const int64_t groups = attributes.integer("group", 1);
  if (groups < 1) fail(ErrorKind::InvalidModel, "attribute 'group' is {}, but must be at least 1", groups);
  return groups;
}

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

Conv::Conv(const Attributes& attributes) : Product(3), window_(attributes), groups_(group_count(attributes)) {}

OperatorPtr Conv::with_fast_methods() const {
  const auto copy = std::make_shared<Conv>(*this);
  copy->allows_fast_methods_ = true;
  return copy;
}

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

bool Conv::expects_winograd_to_pay(const Inputs& inputs) const {
  constexpr int64_t kTypicalSize = 32;  // Stands in for a size that is free. The choice is made again at bind.
  const Dims& weights = inputs.shape(1);
  Dims image = inputs.info(0).shape.value_or(Dims(weights.size(), Dim::unknown()));
  if (!image[0].is_number()) image[0] = 1;
  const Dims kernel = spatial_dims(weights);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    if (!image[axis + 2].is_number()) image[axis + 2] = window_.axis(axis, kernel).extent() + kTypicalSize;
  }
  return WinogradFilter::pays({to_shape(weights), groups_}, window_.window(image, kernel), image[0].number());
}

OperatorPtr Conv::prepare(Preparation& preparation) const {
  const Inputs& inputs = preparation.inputs();
  if (!inputs.info(1).has_fixed_shape() || inputs.rank(1) < 3 || inputs.shape(1)[0].number() % groups_ != 0)
    return nullptr;
  const bool wants_winograd =
      allows_fast_methods_ && inputs.info(1).shape->size() == 4 && expects_winograd_to_pay(inputs);
  const auto pack = [&](const Tensor& weights, Allocator allocate) {
    Filters filters{Filter(view_of(weights), computed_groups(inputs.shape(1)), allocate)};
    if (wants_winograd && !look_designed(weights.values<float>())) filters.winograd.emplace(view_of(weights), allocate);
    return filters;
  };
  const auto prepared = std::make_shared<Conv>(*this);
  prepared->filters_ = preparation.pack<Filters>(1, text("filters {} {}", groups_, wants_winograd), pack);
  return prepared;
}

void Conv::add_own_tail(Binder& binder, ProductOutput::Tail& tail) const {
  if (binder.node().has(2)) tail.then(program_of({Opcode::Add}, 2), {&channel_bias(binder)});
}

void Conv::bind_product(Binder& binder, const Shape& shape, const ProductOutput& out) const {
  const Inference& node = binder.node();
  const FilterShape filter(to_shape(node.shape(1)), computed_groups(node.shape(1)));
  Window window = window_.window(node.shape(0), spatial_dims(node.shape(1)));
  const double flops =
      2.0 * static_cast<double>(element_count(shape)) * static_cast<double>(filter.inputs * filter.taps);
  const Layout pixels = channels_last(shape.size(), Layout::Packing::Innermost);

  if (filters_ && filters_->winograd && WinogradFilter::pays(filter, window, shape[0])) {
    return binder.add_step(
        [this, window, out, &x = binder.input(0, pixels)](Threads threads) {
          filters_->winograd->convolve(threads, x, window, filters_->direct, out.destination());
        },
        {"winograd", flops});
  }

  const View& x = wants_padded_rows(window, filter) ? bind_padded_rows(binder, binder.input(0), window)
                  : filter.groups != groups_ ? bind_repeated_channels(binder, binder.input(0), filter.groups / groups_)
                                             : binder.input(0, pixels);
  const View* weights = filters_ ? nullptr : &binder.input(1);
  binder.add_step(
      [this, window, out, &x, weights, groups = filter.groups](Threads threads) {
        if (weights == nullptr) return convolve(threads, x, window, filters_->direct, out.destination());
        convolve(threads, x, window, Filter(*weights, groups, kOnHeap), out.destination());
      },
      {filter.is_narrow()      ? "narrow"
       : filter.is_depthwise() ? "depthwise"
                               : "direct",
       flops});
}

void add_convolution(Registry& registry) {
  registry.add<Conv>("Conv", {2, 3}).otherwise(conv_by_columns);
}

}  // namespace ortolan
