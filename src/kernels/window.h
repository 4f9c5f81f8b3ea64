// Sliding windows of any rank over channels-last images.
//
// Convolution and pooling share one mechanism: a small table of pointers, filled for each block of output pixels, says
// where each tap reads. Taps in the padding point at a row of neutral values, so the kernels that read it know nothing
// of borders.
#pragma once

#include "base/integers.h"
#include "base/memory.h"
#include "base/threads.h"
#include "base/view.h"
#include "kernels/kernels.h"

namespace ortolan {

/// Each member has one entry for each spatial axis.
struct Window {
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads;  // Before the first pixel. The padding after the last follows from `output`.
  Shape output;

  size_t rank() const { return kernel.size(); }
  int64_t tap_count() const { return element_count(kernel); }

  /// The pixels, padding included, that `count` outputs in a row read along `axis`.
  int64_t reach(size_t axis, int64_t count) const {
    return (count - 1) * strides[axis] + (kernel[axis] - 1) * dilations[axis] + 1;
  }
  int64_t reach(size_t axis) const { return reach(axis, output[axis]); }

  /// Whether every tap of every output pixel lies inside `image` along `axis`.
  bool stays_inside(const View& image, size_t axis) const;

  /// If the first `channels` of a kernel row's taps are always one run of `image`, makes that run a single tap. Returns
  /// the elements that a tap then has.
  int64_t join_kernel_rows(const View& image, int64_t channels);

  /// If each output pixel reads just the input pixel of the same number, the distance between those.
  std::optional<int64_t> pointwise_stride(const View& image) const;

  /// Without the taps that lie in the padding for every output pixel, of which a pool may have any number.
  Window without_idle_taps(const View& image) const;
};

/// The pointers for a run of output pixels, counted in row-major order across the batch. T is float or uint8_t.
template <class T>
class TapTable {
 public:
  /// `image` is [batch, channels, spatial...] with contiguous channels; `padding` holds a pixel's worth of values.
  TapTable(const Window& window, const View& image, const T* padding, int64_t first_pixel, int64_t pixel_count);

  TapsOf<T> taps(int64_t first_channel = 0) const { return {table_.data(), pixel_count_, tap_count_, first_channel}; }

  /// The most pixels for which a table stays small beside the caches.
  static int64_t most_pixels(const Window& window);

 private:
  int64_t pixel_count_;
  int64_t tap_count_;
  Scratch<const T*> table_;
};

/// One image of a batch that has one or two spatial axes, and contiguous channels.
inline Plane plane_of(const View& images, int64_t index) {
  return {images.as<float>() + index * images.strides[0], images.strides[2], images.strides.back(),
          element_count(images.shape, 2, images.rank() - 1), images.shape.back()};
}

/// Shares the rows of a batch of images among threads.
void for_each_row_band(Threads threads, int64_t images, int64_t height, double cycles_per_row,
                       FunctionRef<void(int64_t image, Interval rows)> compute);

/// A pixel of one value.
template <class T>
class PaddingPixel : public Scratch<T> {
 public:
  PaddingPixel(int64_t channels, T value) : Scratch<T>(channels) { std::fill_n(this->data(), channels, value); }
};

template <class T>
using PixelRun = std::type_identity_t<FunctionRef<void(const TapsOf<T>&, int64_t first_pixel, int64_t pixel_count)>>;

struct RunShape {
  int64_t tap_length;  // The elements that a tap reads.
  int64_t tile_pixels;
  double cycles_per_pixel;
};

/// Cuts `pixels` output pixels into runs, and shares them among threads.
template <class T>
void for_each_pixel_run(Threads threads, const Window& window, const View& image, T padding, int64_t pixels,
                        const RunShape& shape, PixelRun<T> compute);

/// The same for a window that works on each channel alone.
template <class T>
void for_each_pixel_run(Threads threads, const Window& window, const View& image, T padding, int64_t pixels,
                        PixelRun<T> compute);

}  // namespace ortolan
