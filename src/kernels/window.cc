#include "kernels/window.h"

#include "base/integers.h"

namespace ortolan {
namespace {

/// Steps `position` through the first `rank` axes of `shape` in row-major order; false when it wraps around.
bool advance(Shape& position, const Shape& shape, size_t rank) {
  for (size_t axis = rank; axis-- > 0;) {
    if (++position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

/// Fills in, for the `count` pixels from `position` on in one output row, the taps of the kernel row at `kernel_row`.
template <class T>
void fill_kernel_row(const Window& window, const View& image, const T* start, const T* padding, const Shape& position,
                     const Shape& kernel_row, int64_t count, const T** table, int64_t table_stride) {
  const size_t last = window.rank() - 1;
  bool is_inside = true;
  for (size_t axis = 0; axis < last && is_inside; ++axis) {
    const int64_t at =
        position[axis] * window.strides[axis] + kernel_row[axis] * window.dilations[axis] - window.pads[axis];
    is_inside = at >= 0 && at < image.shape[axis + 2];
    if (is_inside) start += at * image.strides[axis + 2];
  }

  const int64_t width = is_inside ? image.shape.back() : 0;
  const int64_t step = window.strides[last];
  const int64_t pixel_stride = image.strides.back();
  const int64_t dilation = window.dilations[last];
  int64_t first_x = position[last] * step - window.pads[last];
  for (int64_t taps_left = window.kernel[last]; taps_left > 0; --taps_left) {
    int64_t begin = 0;
    int64_t end = count;
    while (begin < end && first_x + begin * step < 0) table[begin++] = padding;
    while (begin < end && first_x + (end - 1) * step >= width) table[--end] = padding;
    for (int64_t i = begin; i < end; ++i) table[i] = start + (first_x + i * step) * pixel_stride;
    first_x += dilation;
    table += table_stride;
  }
}

}  // namespace

bool Window::stays_inside(const View& image, size_t axis) const {
  const int64_t furthest = reach(axis) - 1 - pads[axis];
  return pads[axis] <= 0 && furthest < image.shape[axis + 2];
}

int64_t Window::join_kernel_rows(const View& image, int64_t channels) {
  const bool taps_touch = dilations.back() * image.strides.back() == channels && stays_inside(image, rank() - 1);
  return taps_touch ? channels * std::exchange(kernel.back(), 1) : channels;
}

std::optional<int64_t> Window::pointwise_stride(const View& image) const {
  for (size_t axis = 0; axis < rank(); ++axis) {
    const bool keeps_pixels = strides[axis] == 1 && output[axis] == image.shape[axis + 2];
    if (kernel[axis] != 1 || pads[axis] != 0 || !keeps_pixels) return std::nullopt;
  }
  return row_stride(image.shape, image.strides, order_with_innermost(image.rank(), 1));
}

Window Window::without_idle_taps(const View& image) const {
  Window trimmed = *this;
  for (size_t axis = 0; axis < rank(); ++axis) {
    const int64_t first =
        std::max<int64_t>(ceil_div(pads[axis] - (output[axis] - 1) * strides[axis], dilations[axis]), 0);
    const int64_t last = std::min(ceil_div(image.shape[axis + 2] + pads[axis], dilations[axis]), kernel[axis]);
    trimmed.kernel[axis] = std::max<int64_t>(last - first, 0);
    trimmed.pads[axis] -= first * dilations[axis];
  }
  return trimmed;
}

template <class T>
TapTable<T>::TapTable(const Window& window, const View& image, const T* padding, int64_t first_pixel,
                      int64_t pixel_count)
    : pixel_count_(pixel_count), tap_count_(window.tap_count()), table_(pixel_count * tap_count_) {
  if (tap_count_ == 0) return;
  const size_t last = window.rank() - 1;
  Shape position(window.rank());
  int64_t batch = first_pixel;
  for (size_t axis = window.rank(); axis-- > 0;) {
    position[axis] = batch % window.output[axis];
    batch /= window.output[axis];
  }

  Shape kernel_row(window.rank());
  for (int64_t done = 0; done < pixel_count;) {
    const int64_t count = std::min(pixel_count - done, window.output[last] - position[last]);
    const T* start = image.as<T>() + batch * image.strides[0];
    const T** table = table_.data() + done;
    do {
      fill_kernel_row(window, image, start, padding, position, kernel_row, count, table, pixel_count);
      table += window.kernel[last] * pixel_count;
    } while (advance(kernel_row, window.kernel, last));
    done += count;
    position[last] = 0;
    if (!advance(position, window.output, last)) ++batch;
  }
}

template <class T>
int64_t TapTable<T>::most_pixels(const Window& window) {
  constexpr int64_t kMostEntries = 1024;
  constexpr int64_t kFewestPixels = 16;
  return std::max(kFewestPixels, kMostEntries / std::max<int64_t>(window.tap_count(), 1));
}

void for_each_row_band(Threads threads, int64_t images, int64_t height, double cycles_per_row,
                       FunctionRef<void(int64_t, Interval)> compute) {
  threads.for_ranges(images * height, cycles_per_row, [&](int64_t first, int64_t last) {
    for (int64_t image = first / height; image * height < last; ++image)
      compute(image, {std::max<int64_t>(first - image * height, 0), std::min(last - image * height, height)});
  });
}

template <class T>
void for_each_pixel_run(Threads threads, const Window& window, const View& image, T padding, int64_t pixels,
                        const RunShape& shape, PixelRun<T> compute) {
  const int64_t tile = shape.tile_pixels;
  threads.for_ranges(ceil_div(pixels, tile), shape.cycles_per_pixel * static_cast<double>(tile),
                     [&](int64_t first_tile, int64_t last_tile) {
                       const PaddingPixel padding_pixel(shape.tap_length, padding);
                       const int64_t first = first_tile * tile;
                       const int64_t last = std::min(pixels, last_tile * tile);
                       const int64_t run = even_piece(last - first, TapTable<T>::most_pixels(window), tile);
                       for (int64_t pixel = first; pixel < last; pixel += run) {
                         const int64_t count = std::min(run, last - pixel);
                         compute(TapTable(window, image, padding_pixel.data(), pixel, count).taps(), pixel, count);
                       }
                     });
}

template <class T>
void for_each_pixel_run(Threads threads, const Window& window, const View& image, T padding, int64_t pixels,
                        PixelRun<T> compute) {
  constexpr int64_t kTilePixels = 4;
  const int64_t channels = image.shape[1];
  const auto cycles = static_cast<double>(window.tap_count() * (ceil_div(channels, kernels().lanes) + 1));
  for_each_pixel_run(threads, window, image, padding, pixels, {channels, kTilePixels, cycles}, compute);
}

template class TapTable<float>;
template class TapTable<uint8_t>;
template void for_each_pixel_run(Threads, const Window&, const View&, float, int64_t, const RunShape&, PixelRun<float>);
template void for_each_pixel_run(Threads, const Window&, const View&, float, int64_t, PixelRun<float>);
template void for_each_pixel_run(Threads, const Window&, const View&, uint8_t, int64_t, PixelRun<uint8_t>);

}  // namespace ortolan
