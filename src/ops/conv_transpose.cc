// Transposed convolution as plain convolutions, so that no product is spent on the zeros between input pixels.
//
// Output pixel o receives input pixel i through tap k where o + pad = i stride + k dilation. So the pixels whose o +
// pad leave the same remainder by the stride, a phase, use the same taps, and form a convolution of stride 1 with
// those.
#include <numeric>

#include "kernels/copy.h"
#include "ops/columns.h"
#include "ops/conv.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// The taps of one phase along one axis, from the last backward.
struct PhaseAxis {
  int64_t last_tap;
  int64_t tap_step;
  int64_t tap_count;
};

using Phase = SmallVector<PhaseAxis, 3>;

class ConvTranspose final : public Operator {
 public:
  explicit ConvTranspose(const Attributes& attributes)
      : window_(attributes),
        groups_(attributes.count("group", 1)),
        output_padding_(attributes.integers("output_padding")),
        output_shape_(attributes.integers("output_shape")) {
    if (std::ranges::any_of(output_padding_, [](int64_t size) { return size < 0; }))
      fail(ErrorKind::InvalidModel, "output_padding cannot be negative");
  }

  void infer_types(Inference& node) const override {
    node.require_same_type();
    node.require_type(0, Float32Only::contains);
    node.set_type(node.type(0));
  }

  Cost cost() const override { return Cost::Quadratic; }

  void infer_shapes(Inference& node) const override {
    const Dims& x = node.shape(0);
    const Dims& weights = node.shape(1);
    const Dims kernel = spatial_dims(weights);
    window_.check(x, kernel);
    require(may_equal(x[1], weights[0]), "the input has {} channels (axis 1), but the weights expect {}", x[1],
            weights[0]);
    require(may_equal(floor_div(weights[0], groups_) * groups_, weights[0]), "{} channels do not make {} equal groups",
            weights[0], groups_);
    require(output_padding_.empty() || output_padding_.size() == kernel.size(),
            "output_padding needs one entry for each spatial axis");
    require(output_shape_.empty() || output_shape_.size() == kernel.size() || output_shape_.size() == x.size(),
            "output_shape needs one entry for each spatial axis");
    check_bias(node, weights[1] * groups_);

    Dims shape{x[0], weights[1] * groups_};
    for (size_t axis = 0; axis < kernel.size(); ++axis) shape.push_back(crop(axis, x, kernel).size);
    node.set_shape(std::move(shape));
  }

  OperatorPtr prepare(Preparation& preparation) const override {
    const Inputs& inputs = preparation.inputs();
    if (!preparation.can_pack(1) || inputs.rank(1) < 3 || inputs.shape(1)[0].number() % groups_ != 0) return nullptr;
    const Dims kernel = spatial_dims(inputs.shape(1));
    const auto pack_phases = [&](const Tensor& weights, Allocator allocate) {
      const Tensor swapped = Tensor::uninitialized(weights.type(), swapped_shape(weights.shape()));
      swap_channels(view_of(weights), view_of(swapped));
      std::vector<Filter> filters;
      for (const Phase& phase : phases(kernel)) filters.push_back(pack(view_of(swapped), phase, allocate));
      return filters;
    };
    std::string form = text("phases {}", groups_);
    for (size_t axis = 0; axis < kernel.size(); ++axis)
      form += text(" {}/{}", window_.axis(axis, kernel).stride, window_.axis(axis, kernel).dilation);
    const auto prepared = std::make_shared<ConvTranspose>(*this);
    prepared->filters_ = preparation.pack<std::vector<Filter>>(1, form, pack_phases);
    return prepared;
  }

  bool runs_on_devices(const Inputs& /*inputs*/, size_t /*output_count*/) const override { return true; }

  /// Taps, then outputs, then inputs.
  Axes order_on_device(size_t input, const Shape& shape) const override {
    Axes order = row_major_order(shape.size());
    if (input != 1 || shape.size() < 2) return order;
    std::swap(order[0], order[1]);
    std::rotate(order.begin(), order.begin() + 2, order.end());
    return order;
  }

  void bind(Binder& binder) const override {
    if (binder.is_on_device()) return bind_on_device(binder);
    const Inference& node = binder.node();
    const size_t rank = node.rank(0);
    const Dims kernel = spatial_dims(node.shape(1));
    const View& x = binder.input(0, channels_last(rank, Layout::Packing::Innermost));
    const View& out = binder.output(0, channels_last(rank, Layout::Packing::Innermost));
    const View* bias = node.has(2) ? &channel_bias(binder) : nullptr;
    const View* weights = filters_ ? nullptr : &bind_swapped_weights(binder);

    const std::vector<Phase> all = phases(kernel);
    Shape largest = out.shape;
    int64_t possible_phases = 1;
    for (size_t axis = 2; axis < rank; ++axis) {
      const int64_t stride = window_.axis(axis - 2, kernel).stride;
      largest[axis] = ceil_div(largest[axis], stride);
      possible_phases = std::min<int64_t>(possible_phases * stride, INT32_MAX);
    }
    const bool has_untouched_pixels = possible_phases > std::ssize(all);
    if (has_untouched_pixels) binder.copy(out, bias != nullptr ? *bias : binder.constant(Tensor({}, {0.0f})));

    const Axes order = order_with_innermost(rank, 1);
    const View& scratch = binder.temporary(out.type, largest, order);
    for (size_t index = 0; index < all.size(); ++index) {
      Window window;
      const View& pixels = locate(binder, all[index], out, window);
      if (element_count(pixels.shape) == 0) continue;
      const View& sums = binder.view(scratch, pixels.shape, dense_strides(pixels.shape, order));
      const int64_t multiply_adds = element_count(pixels.shape) * window.tap_count() * (x.shape[1] / groups_);
      binder.add_step(
          [this, &x, &sums, weights, window, index, phase = all[index]](Threads threads) {
            const int64_t channels = sums.shape[1];
            const Destination destination({sums.as<float>(), channels, element_count(sums.shape) / channels, channels});
            if (weights == nullptr) return convolve(threads, x, window, (*filters_)[index], destination);
            convolve(threads, x, window, pack(*weights, phase, kOnHeap), destination);
          },
          {"direct", 2 * static_cast<double>(multiply_adds)});
      if (bias == nullptr) binder.copy(pixels, sums);
      if (bias != nullptr) add_program_step(binder, program_of({Opcode::Add}, 2), pixels, {&sums, bias});
    }
  }

 private:
  /// The part of the full result that is kept along an axis.
  struct Crop {
    Dim start;
    Dim size;
  };

  Crop crop(size_t index, const Dims& x, const Dims& kernel) const {
    const WindowAxis axis = window_.axis(index, kernel);
    const Dim full =
        (x[index + 2] - 1) * axis.stride + axis.extent() + (output_padding_.empty() ? 0 : output_padding_[index]);
    if (output_shape_.empty() && !window_.pads_to_same_size())
      return {axis.pad_before, full - axis.pad_before - axis.pad_after};

    const Dim size = output_shape_.empty() ? x[index + 2] * axis.stride
                                           : output_shape_[output_shape_.size() - kernel.size() + index];
    const Dim excess = max(full - size, 0);
    return {window_.auto_pad() == AutoPad::SameUpper ? floor_div(excess, 2) : ceil_div(excess, 2), size};
  }

  /// From the output to the input.
  Window spreading_window(const Inputs& node) const {
    const Dims kernel = spatial_dims(node.shape(1));
    Window window{to_shape(kernel), {}, {}, {}, to_shape(spatial_dims(node.shape(0)))};
    for (size_t index = 0; index < kernel.size(); ++index) {
      window.strides.push_back(window_.axis(index, kernel).stride);
      window.dilations.push_back(window_.axis(index, kernel).dilation);
      window.pads.push_back(crop(index, node.shape(0), kernel).start.number());
    }
    return window;
  }

  /// Each tap is a product of matrices, which makes an image of the input's size.
  void bind_on_device(Binder& binder) const {
    const Window window = spreading_window(binder.node());
    const Layout pixels = channels_last(window.rank() + 2, Layout::Packing::Rows);
    const View& x = binder.input(0, pixels);
    const View& weights =
        binder.input(1, {order_on_device(1, to_shape(binder.node().shape(1))), Layout::Packing::Dense});
    const View& out = binder.output(0, pixels);
    const bool has_one_tap_a_pixel = covers_once(window, out);

    Shape image = x.shape;
    image[1] = out.shape[1];
    const int64_t taps = window.tap_count();
    const int64_t rows = element_count(image) / image[1];
    const int64_t inputs = x.shape[1] / groups_;
    const int64_t outputs = weights.shape[1];
    const View& images =
        binder.temporary(has_one_tap_a_pixel ? out.type : DataType::Float32, {taps, rows, groups_, outputs});
    add_matrix_task(
        binder, binder.transpose(images, {0, 2, 1, 3}),
        binder.view(x, {groups_, rows, inputs}, {inputs, row_stride(x.shape, x.strides, pixels.order).value(), 1}),
        binder.view(weights, {taps, groups_, inputs, outputs}, {outputs * x.shape[1], inputs, 1, x.shape[1]}),
        Accuracy::Direct);
    const auto of_tap = [&](int64_t tap) -> const View& {
      return binder.view(images, image, dense_strides(image, pixels.order), tap * element_count(image));
    };

    Tail tail;
    if (binder.node().has(2)) tail.then(program_of({Opcode::Add}, 2), {&channel_bias(binder)});
    if (!has_one_tap_a_pixel)
      return add_tail_step(binder, out, bind_overlapping_taps(binder, out.shape, pixels.order, window, of_tap), tail);
    for (int64_t tap = 0; tap < taps; ++tap)
      add_tail_step(binder, view_of_tap(binder, out, window, tap), of_tap(tap), tail);
  }

  static bool covers_once(const Window& window, const View& out) {
    for (size_t axis = 0; axis < window.rank(); ++axis) {
      if (window.dilations[axis] != 1 || window.pads[axis] != 0 || window.reach(axis) != out.shape[axis + 2])
        return false;
    }
    return window.kernel == window.strides;
  }

  /// Those that have taps.
  std::vector<Phase> phases(const Dims& kernel) const {
    std::vector<Phase> all{{}};
    for (size_t index = 0; index < kernel.size(); ++index) {
      const WindowAxis axis = window_.axis(index, kernel);
      const int64_t taps = axis.kernel.number();
      const int64_t step = axis.stride / std::gcd(axis.stride, axis.dilation);
      std::vector<Phase> longer;
      for (const Phase& phase : all) {
        for (int64_t last = std::max<int64_t>(taps - step, 0); last < taps; ++last) {
          longer.emplace_back(phase).push_back({last, step, last / step + 1});
        }
      }
      all = std::move(longer);
    }
    return all;
  }

  /// The pixels of `out` that belong to a phase, and the window that makes them.
  const View& locate(Binder& binder, const Phase& phase, const View& out, Window& window) const {
    const Dims kernel = spatial_dims(binder.node().shape(1));
    const View* pixels = &out;
    for (size_t index = 0; index < phase.size(); ++index) {
      const WindowAxis axis = window_.axis(index, kernel);
      const int64_t from_first_input =
          phase[index].last_tap * axis.dilation - crop(index, binder.node().shape(0), kernel).start.number();
      const int64_t pad = floor_div(from_first_input, axis.stride);
      const int64_t first = from_first_input - pad * axis.stride;
      const int64_t count = std::max<int64_t>(ceil_div(out.shape[index + 2] - first, axis.stride), 0);
      window.kernel.push_back(phase[index].tap_count);
      window.strides.push_back(1);
      window.dilations.push_back(phase[index].tap_step * axis.dilation / axis.stride);
      window.pads.push_back(pad);
      window.output.push_back(count);
      pixels = &binder.slice(*pixels, index + 2, first, count, axis.stride);
    }
    return *pixels;
  }

  /// From [inputs, outputs / groups, kernel...] to a convolution's [outputs, inputs / groups, kernel...].
  Shape swapped_shape(Shape weights) const {
    weights[1] = std::exchange(weights[0], weights[1] * groups_) / groups_;
    return weights;
  }

  void swap_channels(const View& dense, const View& swapped) const {
    const Shape shape{groups_, swapped.shape[1], dense.shape[1], element_count(dense.shape, 2)};
    const View to{swapped.data, swapped.type, shape, dense_strides(shape, {0, 2, 1, 3})};
    const View from{dense.data, dense.type, shape, dense_strides(shape)};
    Copy(to, from)(Threads(1));
  }

  const View& bind_swapped_weights(Binder& binder) const {
    const View& dense = binder.dense_input(1);
    const View& swapped = binder.temporary(dense.type, swapped_shape(dense.shape));
    binder.add_step([this, &dense, &swapped](Threads) { swap_channels(dense, swapped); }, {"pack"});
    return swapped;
  }

  Filter pack(View swapped, const Phase& phase, Allocator allocate) const {
    for (size_t index = 0; index < phase.size(); ++index) {
      int64_t& stride = swapped.strides[index + 2];
      swapped.data += phase[index].last_tap * stride * sizeof(float);
      swapped.shape[index + 2] = phase[index].tap_count;
      stride *= -phase[index].tap_step;
    }
    return {swapped, groups_, Accuracy::Direct, allocate};
  }

  WindowAttributes window_;
  int64_t groups_;
  Ints output_padding_;
  Ints output_shape_;
  std::shared_ptr<const std::vector<Filter>> filters_;  // One for each phase, if the weights are constant.
};

}  // namespace

void add_transposed_convolution(Registry& registry) {
  registry.add<ConvTranspose>("ConvTranspose", {2, 3}).otherwise(conv_transpose_by_columns);
}

}  // namespace ortolan
