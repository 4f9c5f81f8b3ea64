// Exact convolution of 8-bit images, by whichever method is cheapest.
#pragma once

#include "kernels/byte_product.h"
#include "kernels/convolution.h"

namespace ortolan {

class ByteFilter {
 public:
  /// `weights` is [outputs, inputs / groups, kernel...]. There is one zero point for each output channel.
  ByteFilter(const View& weights, std::span<const int32_t> zero_points, int64_t groups, Allocator allocate);

  /// Whether the image may have any strides.
  bool reads_planes() const { return reads_planes_; }

  /// `image` is [batch, channels, spatial...] with contiguous channels. The rows of the result are its pixels.
  void convolve(Threads threads, const View& image, int32_t zero_point, const Window& window, SumsReader read) const;

 private:
  void pack_for_planes(const View& by_tap, std::span<const int32_t> zero_points, Allocator allocate);
  void pack_depthwise(const View& weights, std::span<const int32_t> zero_points);
  void convolve_depthwise_rows(Threads threads, const View& image, int32_t zero_point, const Window& window,
                               SumsReader read) const;
  void convolve_depthwise(Threads threads, const View& image, int32_t zero_point, const Window& window,
                          SumsReader read) const;

  FilterShape shape_;
  bool reads_planes_ = false;
  std::vector<ByteWeights> groups_;
  std::vector<int16_t> depthwise_weights_;
  std::vector<int32_t> depthwise_sums_;
  std::vector<float> depthwise_floats_;
};

/// Element `offset` of int8 or uint8 data.
inline int32_t level_at(const View& levels, int64_t offset) {
  return levels.type == DataType::Int8 ? levels.as<int8_t>()[offset] : levels.as<uint8_t>()[offset];
}

}  // namespace ortolan
