// The usual depthwise convolutions, in which each input that is loaded serves all the outputs of a row that it touches.
#include "kernels/simd/lane_groups.h"
#include "kernels/simd/table.h"
#include "kernels/simd/tile.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr int kStripPixels = DepthwiseRows::kFewestPixels;

/// Adds one row of the kernel. `pixel` is where input column 0 would be, and only columns [first, last) exist.
template <int Width, int Stride, int Vectors, class Load>
HWY_INLINE void add_kernel_row(TileSums<kStripPixels, Vectors>& sums, const float* pixel, int64_t pixel_stride,
                               int first, int last, const float* weights, int64_t weight_stride, const Load& load) {
  Vec taps[Width][Vectors];
  unrolled<Width>([&](int tap) {
    unrolled<Vectors>([&](int v) { taps[tap][v] = Whole::load(weights + tap * weight_stride + v * kLanes); });
  });
  constexpr int kColumns = (kStripPixels - 1) * Stride + Width;
  unrolled<kColumns>([&](int column) {
    const bool is_inside = (column >= Width / 2 || column >= first) && (column < kColumns - Width / 2 || column < last);
    if (is_inside) {
      unrolled<Vectors>([&](int v) {
        const Vec x = load(pixel + v * kLanes);
        unrolled<kStripPixels>([&](int p) {
          const int tap = column - p * Stride;
          if (tap >= 0 && tap < Width) sums.at[p][v] = multiply_add(x, taps[tap][v], sums.at[p][v]);
        });
      });
    }
    pixel = opaque(pixel + pixel_stride);
  });
}

template <int Width, int Stride, int Vectors, class Lanes, class Access>
HWY_NOINLINE HWY_FLATTEN void slide_strips(const DepthwiseRows& job, Lanes lanes, int64_t channel, Access access) {
  const Plane image = job.image;
  const int64_t weight_stride = whole_vectors(job.out.columns);
  const Block out{job.out.data + channel, job.out.row_stride, job.out.rows,
                  smaller(Vectors * kLanes, job.out.columns - channel)};
  Finish finish = job.finish;
  for (int i = 0; i < finish.addend_count; ++i) finish.addends[i].data += channel;

  for (int64_t row_start = 0, top = job.top; row_start < out.rows; row_start += job.width, top += job.row_step) {
    const int64_t bottom = smaller(top + job.kernel_height, image.height);
    for (int64_t next = 0; next < job.width; next += kStripPixels) {
      const int64_t x = smaller(next, job.width - kStripPixels);  // The last strip overlaps the one before it.
      const int64_t left = job.left + x * Stride;
      TileSums<kStripPixels, Vectors> sums;
      sums.clear();
      const auto first = static_cast<int>(left < 0 ? -left : 0);
      const auto last = static_cast<int>(smaller(image.width - left, INT32_MAX));
      for (int64_t y = top < 0 ? 0 : top; y < bottom; ++y) {
        const float* pixel = image.data + y * image.row_stride + left * image.pixel_stride + channel;
        const float* weights = job.weights.data + (y - top) * Width * lanes.group_size() * weight_stride + channel;
        for (int64_t member = 0; member < lanes.group_size(); ++member, weights += weight_stride) {
          const auto load = [access, pick = lanes.picker(member)](const float* from) {
            return pick(access.load(from));
          };
          add_kernel_row<Width, Stride>(sums, pixel, image.pixel_stride, first, last, weights,
                                        lanes.group_size() * weight_stride, load);
        }
      }
      sums.store(finish, out, row_start + x);
    }
  }
}

template <int Width, int Stride, class Lanes = OwnLanes>
void slide_channels(const DepthwiseRows& job, Lanes lanes = {}) {
  constexpr int kVectors = 2 * (kStripPixels + Width + 1) <= kRegisters ? 2 : 1;
  int64_t channel = 0;
  for (; channel + kVectors * kLanes <= job.out.columns; channel += kVectors * kLanes)
    slide_strips<Width, Stride, kVectors>(job, lanes, channel, Whole{});
  for_each_vector(channel, job.out.columns,
                  [&](int64_t first, auto access) { slide_strips<Width, Stride, 1>(job, lanes, first, access); });
}

template <int Stride>
void slide_with_stride(const DepthwiseRows& job) {
  if (job.weights.group_size > 1) return slide_channels<3, Stride>(job, GroupLanes{job.weights.group_size});
  if (job.kernel_width == 3) return slide_channels<3, Stride>(job);
  job.kernel_width == 5 ? slide_channels<5, Stride>(job) : slide_channels<7, Stride>(job);
}

}  // namespace

void depthwise_rows(const DepthwiseRows& rows) {
  rows.pixel_step == 1 ? slide_with_stride<1>(rows) : slide_with_stride<2>(rows);
}

}  // namespace ortolan::ORTOLAN_TARGET
