// Layers run depth-first: a thread takes a band of an image's rows through all of them. The images between the layers
// then never exist as a whole, and the rows that do stay in that thread's cache.
#pragma once

#include <functional>
#include <vector>

#include "kernels/window.h"

namespace ortolan {

/// A float32 layer with a sliding window.
struct WindowLayer {
  /// Computes the pixels that `window` makes of `image` into `out`. They are the layer's own from `first_pixel` on.
  using Compute =
      std::function<void(Threads, const View& image, const Window& window, const Block& out, int64_t first_pixel)>;

  void run_whole(Threads threads) const { compute(threads, *input, window, pixels_of_output(), 0); }
  Block pixels_of_output() const;

  const View* input;
  const View* output;  // Channels-last, with evenly spaced pixels.
  Window window;
  int64_t row_unit;  // Bands start at multiples of this.
  double cycles;
  Compute compute;
  bool can_run_in_bands = true;  // With the same bits as for the whole.
};

/// Layers over two axes, each of which reads only the one before it.
class BandChain {
 public:
  BandChain(std::vector<WindowLayer> layers, int threads);

  /// Whether it is quicker than running its layers one by one.
  bool pays() const;

  size_t layer_count() const { return layers_.size(); }
  size_t working_bytes() const { return threads_ * floats_per_thread_ * sizeof(float); }
  void run(Threads threads, float* working_memory) const;

 private:
  class Worker;

  int64_t height(size_t layer) const { return layers_[layer].window.output[0]; }
  int64_t pixel_stride(size_t layer) const;
  int64_t row_floats(size_t layer) const { return layers_[layer].window.output[1] * pixel_stride(layer); }

  /// The rows of a layer's input that some rows of its output read.
  Interval rows_read(size_t layer, Interval rows) const;

  /// The rows that a layer computes when it is asked for some.
  Interval in_whole_units(size_t layer, Interval rows) const;

  std::vector<WindowLayer> layers_;
  int threads_;
  int64_t band_rows_;
  std::vector<int64_t> most_rows_;  // That each layer but the last keeps at a time.
  int64_t floats_per_thread_ = 0;
};

}  // namespace ortolan
