// Convolution with three taps along each axis by Winograd's method, which takes as little as a fifth of the
// multiplications.
//
// Each thread takes a block of tiles through the input transform, the matrix products and the output transform while
// the block is in its L2. A tile that comes out non-finite is redone directly, so a NaN spreads no further than it
// must.
#pragma once

#include "kernels/convolution.h"

namespace ortolan {

class WinogradFilter {
 public:
  /// `weights` is dense [outputs, inputs, kernel...], and `form` an index into kWinogradForms.
  WinogradFilter(const View& weights, int form, Allocator allocate);

  /// The form, if there is one, that applies and best beats direct convolution on `batch` images.
  static std::optional<int> best_form(const FilterShape& filter, const Window& window, int64_t batch);

  /// Whether this one beats it.
  bool pays(const Window& window, int64_t batch) const;

  int64_t tile_height() const { return kWinogradForms[form_].vertical.outputs; }

  /// `direct` holds the same weights.
  void convolve(Threads threads, const View& image, const Window& window, const Filter& direct,
                const Destination& out) const;

 private:
  class Job;

  /// The weights of output channels [first, first + chunk_) for one of the filter's transformed values.
  Panels panels(int64_t first, int value) const;

  int form_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t chunk_;
  Memory memory_;
};

}  // namespace ortolan
