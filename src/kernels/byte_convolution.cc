#include "kernels/byte_convolution.h"

#include "base/scalars.h"
#include "kernels/byte_direct.h"
#include "kernels/byte_winograd.h"
#include "kernels/copy.h"

namespace ortolan {
namespace {

// A few pixels at a time, so that their sums stay in L1.
constexpr int64_t kMostDepthwiseSums = 4096;

}  // namespace

ByteFilter::ByteFilter(const View& weights, std::span<const int32_t> zero_points, int64_t groups, Allocator allocate)
    : shape_(weights.shape, groups) {
  if (shape_.is_depthwise()) {
    pack_depthwise(weights, zero_points);
    return;
  }
  const Axes order = order_with_innermost(weights.rank(), 1);
  const View by_tap{weights.data, weights.type, permute(weights.shape, order), permute(weights.strides, order)};
  const int32_t middle = weights.type == DataType::Int8 ? 0 : kMiddleLevel;
  const bool is_symmetric = std::ranges::count(zero_points, middle) == std::ssize(zero_points);
  reads_planes_ = groups == 1 && weights.rank() == 4 && shape_.inputs > 0 && shape_.inputs < kQuad &&
                  shape_.outputs > 0 && is_symmetric && integer_kernels().has_dot_product;
  if (reads_planes_) {
    pack_for_planes(by_tap, zero_points, allocate);
    return;
  }
  for (int64_t first = 0; first < weights.shape[0]; first += shape_.outputs)
    groups_.emplace_back(leading_part(by_tap, first, shape_.outputs), zero_points.subspan(first), allocate);
}

void ByteFilter::pack_for_planes(const View& by_tap, std::span<const int32_t> zero_points, Allocator allocate) {
  Shape shape = by_tap.shape;
  shape.back() = kQuad;
  std::vector<std::byte> quads(element_count(shape), static_cast<std::byte>(zero_points[0]));
  Copy({quads.data(), by_tap.type, by_tap.shape, dense_strides(shape)}, by_tap)(Threads(1));
  groups_.emplace_back(View{quads.data(), by_tap.type, shape, dense_strides(shape)}, zero_points, allocate);
}

void ByteFilter::pack_depthwise(const View& weights, std::span<const int32_t> zero_points) {
  const int64_t width = round_up(shape_.groups, integer_kernels().lanes);
  depthwise_weights_.resize(round_up(shape_.taps, 2) * width);
  depthwise_sums_.resize(width);
  depthwise_floats_.resize(shape_.taps * width);
  for (int64_t channel = 0; channel < shape_.groups; ++channel) {
    for (int64_t tap = 0; tap < shape_.taps; ++tap) {
      const int64_t offset = offset_of(channel * shape_.taps + tap, weights.shape, weights.strides, weights.rank());
      const int32_t weight = level_at(weights, offset) - zero_points[channel];
      depthwise_weights_[(tap / 2 * width + channel) * 2 + tap % 2] = static_cast<int16_t>(weight);
      depthwise_floats_[tap * width + channel] = static_cast<float>(weight);
      depthwise_sums_[channel] = static_cast<int32_t>(kAdd(depthwise_sums_[channel], weight));
    }
  }
}

void ByteFilter::convolve_depthwise_rows(Threads threads, const View& image, int32_t zero_point, const Window& window,
                                         SumsReader read) const {
  const int64_t stride = std::ssize(depthwise_sums_);
  const auto compute = [&](DepthwiseRows job, int64_t index, int64_t pixel) {
    const Scratch<int32_t> sums(job.out.rows * stride);
    job.out.data = reinterpret_cast<float*>(sums.data());
    job.out.row_stride = stride;
    kernels().depthwise_levels(
        {job, image.as<uint8_t>() + index * image.strides[0], image.type == DataType::Int8, zero_point});
    read({sums.data(), stride, job.out.rows, shape_.groups}, pixel, 0);
  };
  for_each_depthwise_job(threads, image, window, {depthwise_floats_.data(), 1}, ceil_div(kMostDepthwiseSums, stride),
                         compute);
}

void ByteFilter::convolve_depthwise(Threads threads, const View& image, int32_t zero_point, const Window& window,
                                    SumsReader read) const {
  if (shape_.taps <= DepthwiseLevels::kMostTaps && suits_depthwise_rows(image, window, shape_))
    return convolve_depthwise_rows(threads, image, zero_point, window, read);
  const auto compute = [&](const TapsOf<uint8_t>& taps, int64_t pixel, int64_t count) {
    const int64_t stride = std::ssize(depthwise_sums_);
    const int64_t batch = round_up(ceil_div(kMostDepthwiseSums, stride), 4);
    const Scratch<int32_t> memory(batch * stride);
    for (int64_t done = 0; done < count; done += batch) {
      const Sums sums{memory.data(), stride, std::min(batch, count - done), shape_.groups};
      integer_kernels().depthwise({{taps.pixels + done, taps.stride, taps.count, 0},
                                   image.type == DataType::Int8,
                                   zero_point,
                                   depthwise_weights_.data(),
                                   depthwise_sums_.data(),
                                   sums});
      read(sums, pixel + done, 0);
    }
  };
  const int64_t pixels = image.shape[0] * element_count(window.output);
  for_each_pixel_run(threads, window, image, static_cast<uint8_t>(zero_point), pixels, compute);
}

void ByteFilter::convolve(Threads threads, const View& image, int32_t zero_point, const Window& window,
                          SumsReader read) const {
  if (shape_.is_depthwise()) return convolve_depthwise(threads, image, zero_point, window, read);
  if (reads_planes_) return multiply_planes(threads, image, zero_point, window, groups_[0], read);

  const auto pixels = static_cast<double>(image.shape[0] * element_count(window.output));
  const int64_t columns = shape_.groups * round_up(shape_.outputs, integer_kernels().lanes);
  const double cycles = cycles_of_byte_products(pixels * static_cast<double>(columns * shape_.taps * shape_.inputs));
  threads.for_cycles(cycles).for_each(shape_.groups, [&](int64_t group) {
    const ByteImage channels{image, zero_point, group * shape_.inputs, shape_.inputs};
    const auto read_group = [&](const Sums& sums, int64_t row, int64_t column) {
      read(sums, row, group * shape_.outputs + column);
    };
    if (byte_winograd_pays(channels, window, groups_[group]))
      return convolve_by_winograd(threads, channels, window, groups_[group], read_group);
    multiply(threads, channels, window, groups_[group], read_group);
  });
}

}  // namespace ortolan
