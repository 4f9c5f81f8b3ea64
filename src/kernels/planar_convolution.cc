#include "kernels/planar_convolution.h"

#include "kernels/copy.h"

namespace ortolan {
namespace {

/// A copy, with padding, of what a few output rows read: for each input row, that row of each channel.
class PaddedPlanes {
 public:
  PaddedPlanes(const View& image, const Window& window, int64_t output_rows)
      : image_(image),
        window_(window),
        width_(window.reach(1)),
        plane_stride_(round_up(width_, kLineFloats)),
        row_stride_(image.shape[1] * plane_stride_),
        memory_(input_rows(output_rows) * row_stride_),
        offsets_(window.tap_count() * image.shape[1]) {
    int64_t* offset = offsets_.data();
    for (int64_t y = 0; y < window.kernel[0]; ++y) {
      for (int64_t x = 0; x < window.kernel[1]; ++x) {
        for (int64_t channel = 0; channel < image.shape[1]; ++channel)
          *offset++ = y * row_stride_ + channel * plane_stride_ + x;
      }
    }
    std::fill_n(memory_.data(), input_rows(output_rows) * row_stride_, 0.0f);
  }

  const int64_t* offsets() const { return offsets_.data(); }
  const float* corner(int64_t output_row) const {
    return memory_.data() + output_row * window_.strides[0] * row_stride_;
  }

  void load(int64_t image, int64_t first_output_row, int64_t output_rows) const {
    const int64_t margin = window_.pads[1];
    for (int64_t row = 0; row < input_rows(output_rows); ++row) {
      const int64_t y = first_output_row * window_.strides[0] - window_.pads[0] + row;
      float* to = memory_.data() + row * row_stride_;
      if (y < 0 || y >= image_.shape[2]) {
        std::fill_n(to, row_stride_, 0.0f);
        continue;
      }
      const float* from = image_.as<float>() + image * image_.strides[0] + y * image_.strides[2];
      copy_matrix({from, image_.strides[1], image_.strides[3]},
                  {to + margin, plane_stride_, image_.shape[1], std::min(image_.shape[3], width_ - margin)});
    }
  }

 private:
  int64_t input_rows(int64_t output_rows) const { return window_.reach(0, output_rows); }

  const View& image_;
  const Window& window_;
  int64_t width_;
  int64_t plane_stride_;
  int64_t row_stride_;
  Scratch<float> memory_;
  Scratch<int64_t> offsets_;
};

}  // namespace

bool convolves_planes(const Window& window, const FilterShape& filter) {
  constexpr int64_t kMostPlanes = 4;
  return window.rank() == 2 && filter.groups == 1 && filter.inputs <= kMostPlanes && filter.taps > 1 &&
         !filter.is_depthwise() && !filter.is_narrow() && window.dilations == Shape{1, 1} &&
         window.strides[0] <= window.kernel[0] && window.strides[1] <= 2 && window.pads[1] >= 0 &&
         window.pads[1] < window.kernel[1] && window.output[1] >= PlanarRow::kFewestPixels;
}

void convolve_planes(Threads threads, const View& image, const Window& window, const Filter& filter,
                     const Destination& out) {
  constexpr int64_t kMostRows = 4;
  const Panels& weights = filter.matrix(0).plain();
  const int64_t width = window.output[1];
  const double cycles =
      cycles_of_products(static_cast<double>(width * weights.depth * round_up(weights.columns, kernels().lanes)));
  for_each_row_band(threads, image.shape[0], window.output[0], cycles, [&](int64_t index, Interval rows) {
    const PaddedPlanes planes(image, window, std::min(kMostRows, rows.last - rows.first));
    for (int64_t row = rows.first; row < rows.last; ++row) {
      const int64_t held = (row - rows.first) % kMostRows;
      if (held == 0) planes.load(index, row, std::min(kMostRows, rows.last - row));
      const int64_t pixel = (index * window.output[0] + row) * width;
      for (int64_t column = 0; column < weights.columns; column += kernels().panel_width) {
        const Block block = out.block(pixel, width, column, std::min(kernels().panel_width, weights.columns - column));
        kernels().convolve_planar_row({planes.corner(held), window.strides[1], planes.offsets(), weights.depth,
                                       weights.at(0, column), out.finish_at(pixel, column), block});
      }
      out.complete(pixel, width, 0, weights.columns);
    }
  });
}

}  // namespace ortolan
