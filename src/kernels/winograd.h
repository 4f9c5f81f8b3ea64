// Convolution with three taps along each axis by Winograd's method, which takes as little as a fifth of the
// multiplications.
//
// Each thread takes a block of tiles through the input transform, the matrix products and the output transform while
// the block is in its L2. A tile that comes out non-finite is redone directly, so a NaN spreads no further than it
// must.
#pragma once

#include "kernels/winograd_weights.h"

namespace ortolan {

class WinogradFilter {
 public:
  /// `weights` is dense [outputs, inputs, kernel...].
  WinogradFilter(const View& weights, WinogradMethod method, Allocator allocate)
      : method_(method), inputs_(weights.shape[1]), outputs_(weights.shape[0]), weights_(weights, method, allocate) {}

  /// The method, if there is one, that applies and best beats direct convolution on `batch` images.
  static std::optional<WinogradMethod> best_method(const FilterShape& filter, const Window& window, int64_t batch);

  /// Whether this one beats it.
  bool pays(const Window& window, int64_t batch) const;

  int64_t tile_height() const { return kWinogradForms[method_.form].vertical.outputs; }

  void convolve(Threads threads, const View& image, const Window& window, const Destination& out) const;

 private:
  class Job;

  WinogradMethod method_;
  int64_t inputs_;
  int64_t outputs_;
  WinogradWeights weights_;
};

}  // namespace ortolan
