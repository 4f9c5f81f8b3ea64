// Reading an image between its pixels: the weights are worked out once for a point, and applied to all its channels.
#pragma once

#include <vector>

#include "base/view.h"

namespace ortolan {

struct WeightedPixel {
  int64_t offset;
  double weight;
};

/// The pixels that make up one point. It starts as the image's origin, and is spread along one axis after another.
class Blend {
 public:
  void reset(double weight = 1) { pixels_.assign(1, {0, weight}); }

  /// `taps` are the offsets and weights along the next axis.
  void spread(std::span<const WeightedPixel> taps) {
    next_.clear();
    for (const WeightedPixel& pixel : pixels_) {
      for (const WeightedPixel& tap : taps) next_.push_back({pixel.offset + tap.offset, pixel.weight * tap.weight});
    }
    std::swap(pixels_, next_);
  }

  const std::vector<WeightedPixel>& pixels() const { return pixels_; }

  /// Adds the point's channels, which are contiguous, to `sums`.
  template <class T>
  void add_to(T* __restrict sums, const T* image, int64_t channels) const {
    for (const WeightedPixel& pixel : pixels_) {
      const auto weight = static_cast<T>(pixel.weight);
      const T* from = image + pixel.offset;
      for (int64_t channel = 0; channel < channels; ++channel) sums[channel] += weight * from[channel];
    }
  }

 private:
  std::vector<WeightedPixel> pixels_;
  std::vector<WeightedPixel> next_;
};

/// The weight of Keys' cubic filter at `distance`.
inline double cubic_weight(double distance, double a) {
  const double d = distance < 0 ? -distance : distance;
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

}  // namespace ortolan
