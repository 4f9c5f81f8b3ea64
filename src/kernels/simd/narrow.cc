// Convolutions with so few output channels that vectors must run along the inputs instead.
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr int kPixelsAtOnce = 8;  // Enough sums to keep two FMA units busy.

template <int Pixels>
HWY_NOINLINE HWY_FLATTEN void dot_pixels(const Taps taps, int64_t depth, const float* weights, int64_t pixel,
                                         float* results) {
  Vec sums[Pixels];
  unrolled<Pixels>([&](int p) { sums[p] = hn::Zero(kTag); });
  for (int64_t tap = 0; tap < taps.count; ++tap, weights += depth) {
    const float* runs[Pixels];
    unrolled<Pixels>([&](int p) { runs[p] = taps.pixels[tap * taps.stride + pixel + p] + taps.offset; });
    for_each_vector(0, depth, [&](int64_t k, auto access) {
      const Vec weight = access.load(weights + k);
      unrolled<Pixels>([&](int p) { sums[p] = hn::MulAdd(access.load(runs[p] + k), weight, sums[p]); });
    });
  }
  unrolled<Pixels>([&](int p) { results[p] = hn::ReduceSum(kTag, sums[p]); });
}

}  // namespace

void dot_windows(const Taps& taps, int64_t depth, const float* weights, const Block& out) {
  for (int64_t pixel = 0; pixel < out.rows;) {
    const int64_t count = out.rows - pixel >= kPixelsAtOnce ? kPixelsAtOnce : 1;
    for (int64_t column = 0; column < out.columns; ++column) {
      float results[kPixelsAtOnce];
      (count == 1 ? dot_pixels<1> : dot_pixels<kPixelsAtOnce>)(taps, depth, weights + column * taps.count * depth,
                                                               pixel, results);
      for (int64_t p = 0; p < count; ++p) out.data[(pixel + p) * out.row_stride + column] = results[p];
    }
    pixel += count;
  }
}

}  // namespace ortolan::ORTOLAN_TARGET
