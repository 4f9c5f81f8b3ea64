// 3x3 convolution by Winograd's F(4x4, 3x3), with a quarter of the multiplications.
//
// Each thread takes a block of tiles through the input transform, 36 matrix products and the output transform while
// the block is in its L2. A tile that comes out non-finite is redone directly, so a NaN spreads no further than it
// must.
#pragma once

#include "kernels/convolution.h"
#include "kernels/winograd_points.h"

namespace ortolan {

class WinogradFilter {
 public:
  /// `weights` is dense [outputs, inputs, 3, 3].
  WinogradFilter(const View& weights, Allocator allocate);

  /// Whether the method applies, and beats direct convolution on `batch` images of this window's output size.
  static bool pays(const FilterShape& filter, const Window& window, int64_t batch);

  /// `direct` holds the same weights.
  void convolve(Threads threads, const View& image, const Window& window, const Filter& direct,
                const Destination& out) const;

 private:
  class Job;

  /// The weights of output channels [first, first + chunk_) for one of the 36 products.
  Panels panels(int64_t first, int matrix) const;

  int64_t inputs_;
  int64_t outputs_;
  int64_t chunk_;
  Memory memory_;
};

}  // namespace ortolan
