#include "kernels/convolution.h"

#include "base/integers.h"
#include "kernels/copy.h"
#include "kernels/planar_convolution.h"

namespace ortolan {
namespace {

constexpr int64_t kFewChannels = 8;

void convolve_depthwise_rows(Threads threads, const View& image, const Window& window, const Filter& filter,
                             const Destination& out) {
  constexpr int64_t kMostPixels = 100;  // The kernel passes over them for each few channels.
  const auto compute = [&](DepthwiseRows job, int64_t index, int64_t pixel) {
    job.image.data = image.as<float>() + index * image.strides[0];
    job.finish = out.finish_at(pixel, 0);
    job.out = out.block(pixel, job.out.rows, 0, out.columns());
    kernels().depthwise_rows(job);
    out.complete(pixel, job.out.rows, 0, out.columns());
  };
  for_each_depthwise_job(threads, image, window, {filter.weights(), filter.shape().inputs}, kMostPixels, compute);
}

void convolve_depthwise(Threads threads, const View& image, const Window& window, const Filter& filter,
                        const Destination& out) {
  if (suits_depthwise_rows(image, window, filter.shape()))
    return convolve_depthwise_rows(threads, image, window, filter, out);
  for_each_pixel_run(threads, window, image, 0.0f, out.rows(), [&](const Taps& taps, int64_t pixel, int64_t count) {
    const Block block = out.block(pixel, count, 0, out.columns());
    kernels().depthwise(taps, {filter.weights(), filter.shape().inputs}, out.finish_at(pixel, 0), block);
    out.complete(pixel, count, 0, out.columns());
  });
}

void convolve_narrowly(Threads threads, const View& image, const Window& runs, int64_t run_length, const Filter& filter,
                       const Destination& out) {
  const FilterShape& shape = filter.shape();
  const int64_t weight_count = shape.outputs * shape.taps * shape.inputs;
  const double cycles =
      static_cast<double>(shape.groups * (ceil_div(weight_count, kernels().lanes) + 4) + runs.tap_count());
  const auto compute = [&](Taps taps, int64_t pixel, int64_t count) {
    for (int64_t group = 0; group < shape.groups; ++group, taps.offset += shape.inputs) {
      kernels().dot_windows(taps, run_length, filter.weights() + group * weight_count,
                            out.block(pixel, count, group * shape.outputs, shape.outputs));
    }
    out.finish(pixel, count, 0, out.columns());
  };
  constexpr int64_t kTilePixels = 8;
  for_each_pixel_run(threads, runs, image, 0.0f, out.rows(), {run_length * shape.groups, kTilePixels, cycles}, compute);
}

}  // namespace

bool FilterShape::has_small_groups() const {
  return is_depthwise() ? !is_narrow() : groups > 1 && inputs == outputs && inputs > 0 && kernels().lanes % inputs == 0;
}

bool FilterShape::is_narrow() const {
  const int64_t run_length = groups == 1 && inputs <= kFewChannels ? inputs * row_taps : inputs;
  return outputs * 4 <= kernels().lanes && run_length >= kernels().lanes;
}

Filter::Filter(const View& weights, int64_t groups, Accuracy accuracy, Allocator allocate)
    : shape_(weights.shape, groups) {
  if (shape_.is_narrow()) {
    memory_ = allocate(element_count(weights.shape) * sizeof(float));
    const Axes channels_last = order_with_innermost(weights.rank(), 1);
    const View packed{memory_.get(), weights.type, weights.shape, dense_strides(weights.shape, channels_last)};
    Copy(packed, weights)(Threads(1));
    return;
  }
  if (shape_.has_small_groups()) {
    memory_ = allocate(Panels::size(shape_.taps * shape_.inputs, weights.shape[0]) * sizeof(float));
    pack_channels(weights, {0, weights.shape[0]}, reinterpret_cast<float*>(memory_.get()));
    return;
  }
  if (groups > 1 || (shape_.taps > 1 && shape_.inputs % kLineFloats != 0)) accuracy = Accuracy::Direct;
  for (int64_t first = 0; first < weights.shape[0]; first += shape_.outputs) {
    const auto source = [&](Interval some, float* panel) {
      pack_channels(weights, {first + some.first, first + some.last}, panel);
    };
    matrices_.emplace_back(accuracy, shape_.taps * shape_.inputs, shape_.outputs, source, allocate);
  }
}

const char* Filter::method() const {
  if (!matrices_.empty()) return matrices_[0].method();
  return shape_.is_narrow() ? "narrow" : shape_.is_depthwise() ? "depthwise" : "grouped";
}

void Filter::pack_channels(const View& weights, Interval channels, float* to) {
  View source = weights;
  source.shape[0] = channels.last - channels.first;
  source.data = reinterpret_cast<std::byte*>(weights.as<float>() + channels.first * weights.strides[0]);

  Shape padded_shape = source.shape;
  padded_shape[0] = round_up(source.shape[0], kernels().lanes);
  if (padded_shape != source.shape) std::fill_n(to, element_count(padded_shape), 0.0f);
  Axes order = order_with_innermost(weights.rank(), 1);
  std::rotate(order.begin(), order.begin() + 1, order.end());
  const View target{reinterpret_cast<std::byte*>(to), weights.type, source.shape, dense_strides(padded_shape, order)};
  Copy(target, source)(Threads(1));
}

void convolve(Threads threads, const View& image, const Window& window, const Filter& filter, const Destination& out) {
  if (convolves_planes(window, filter.shape())) return convolve_planes(threads, image, window, filter, out);
  if (filter.shape().has_small_groups()) return convolve_depthwise(threads, image, window, filter, out);

  const int64_t inputs = filter.shape().inputs;
  const int64_t outputs = filter.shape().outputs;
  const std::optional<int64_t> pixel_stride = window.pointwise_stride(image);
  Window runs = window;
  // A narrow filter sums along the runs, and its results must not depend on the image's strides.
  const bool may_join = filter.shape().groups == 1 && (!filter.shape().is_narrow() || inputs <= kFewChannels);
  const int64_t run_length = may_join ? runs.join_kernel_rows(image, inputs) : inputs;
  if (filter.shape().is_narrow()) return convolve_narrowly(threads, image, runs, run_length, filter, out);

  const auto with_rows = [&](int64_t group, Interval pixels, FunctionRef<void(const LeftRows&)> use) {
    if (pixel_stride)
      return use(
          LeftRows::plain(image.as<float>() + pixels.first * *pixel_stride + group * inputs, *pixel_stride, inputs));
    const PaddingPixel zeros(run_length * filter.shape().groups, 0.0f);
    const TapTable table(runs, image, zeros.data(), pixels.first, pixels.last - pixels.first);
    use(LeftRows::windowed(table.taps(group * inputs), run_length));
  };
  if (filter.shape().groups == 1)
    return filter.matrix(0).multiply(
        threads, [&](Interval pixels, const auto& use) { with_rows(0, pixels, use); }, out);
  for_each_block(threads, filter.shape().groups, out.rows(), window.tap_count() * inputs, outputs,
                 [&](int64_t group, const BlockRange& block) {
                   with_rows(group, {block.row, block.row + block.rows}, [&](const LeftRows& left) {
                     filter.matrix(group).multiply_block(left, out.part(0, out.rows(), group * outputs, outputs),
                                                         block);
                   });
                 });
}

bool suits_depthwise_rows(const View& image, const Window& window, const FilterShape& filter) {
  if (window.rank() != 2 || window.dilations != Shape{1, 1}) return false;
  const int64_t width = window.kernel[1];
  const int64_t overhang = window.reach(1) - window.pads[1] - image.shape[3];
  return (width == 3 || (filter.is_depthwise() && (width == 5 || width == 7))) && window.strides[1] <= 2 &&
         window.output[1] >= DepthwiseRows::kFewestPixels && std::max(window.pads[1], overhang) <= width / 2;
}

void for_each_depthwise_job(Threads threads, const View& image, const Window& window, const GroupWeights& weights,
                            int64_t most_pixels, DepthwiseJob compute) {
  const int64_t width = window.output[1];
  const int64_t channels = image.shape[1];
  const double cycles =
      2 * cycles_of_products(static_cast<double>(width * window.tap_count() * weights.group_size * channels));
  for_each_row_band(threads, image.shape[0], window.output[0], cycles, [&](int64_t index, Interval rows) {
    const int64_t step = even_piece(rows.last - rows.first, ceil_div(most_pixels, width));
    for (int64_t row = rows.first; row < rows.last; row += step) {
      const DepthwiseRows job{.image = {nullptr, image.strides[2], image.strides[3], image.shape[2], image.shape[3]},
                              .top = row * window.strides[0] - window.pads[0],
                              .left = -window.pads[1],
                              .row_step = window.strides[0],
                              .pixel_step = window.strides[1],
                              .kernel_height = window.kernel[0],
                              .kernel_width = window.kernel[1],
                              .weights = weights,
                              .width = width,
                              .out = {nullptr, 0, std::min(step, rows.last - row) * width, channels}};
      compute(job, index, (index * window.output[0] + row) * width);
    }
  });
}

bool wants_padded_rows(const Window& window, const FilterShape& filter) {
  return filter.groups == 1 && (filter.is_narrow() || !filter.is_depthwise()) && filter.inputs <= kFewChannels &&
         window.kernel.back() > 1 && window.dilations.back() == 1 && window.pads.back() < window.kernel.back() &&
         window.strides.back() <= window.kernel.back();
}

void pad_rows(Threads threads, const View& image, int64_t left_margin, const View& padded) {
  const int64_t channels = image.shape[1];
  const int64_t row_length = padded.shape.back() * channels;
  const int64_t width = std::min(image.shape.back(), padded.shape.back() - left_margin);
  Shape rows = image.shape;
  rows[1] = 1;
  const size_t row_axes = image.rank() - 1;

  threads.for_ranges(
      element_count(rows, 0, row_axes), static_cast<double>(row_length), [&](int64_t first, int64_t last) {
        for (int64_t row = first; row < last; ++row) {
          const float* from = image.as<float>() + offset_of(row, rows, image.strides, row_axes);
          float* to = padded.as<float>() + row * row_length;
          float* middle = std::fill_n(to, left_margin * channels, 0.0f);
          if (channels == 1) {
            copy_matrix({from, 0, image.strides.back()}, {middle, 0, 1, width});
          } else {
            copy_matrix({from, image.strides.back(), image.strides[1]}, {middle, channels, width, channels});
          }
          std::fill(middle + width * channels, to + row_length, 0.0f);
        }
      });
}

}  // namespace ortolan
