// Sliding windows in which each channel keeps to itself: depthwise convolution and pooling.
#include "kernels/simd/reducers.h"
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

struct DepthwiseRule {
  static constexpr float kNeutral = 0;

  const float* weights;
  int64_t weight_stride;
  Finish finish;

  HWY_INLINE Vec weight(int64_t tap, int64_t channel) const {
    return Whole::load(weights + tap * weight_stride + channel);
  }
  static HWY_INLINE Vec add(Vec total, Vec x, Vec weight) { return hn::MulAdd(x, weight, total); }
};

template <class Reducer>
struct PoolRule {
  static constexpr float kNeutral = Reducer::kNeutral;
  static constexpr Finish finish{};

  static HWY_INLINE Vec weight(int64_t, int64_t) { return hn::Zero(kTag); }
  static HWY_INLINE Vec add(Vec total, Vec x, Vec /*weight*/) { return Reducer::add(total, x); }
};

template <int Pixels, int Vectors, class Rule, class Access>
HWY_INLINE void slide_tile(const Rule& rule, const Taps& taps, const Block& out, int64_t pixel, int64_t channel,
                           Access access) {
  Vec totals[Pixels][Vectors];
  unrolled<Pixels>([&](int p) { unrolled<Vectors>([&](int v) { totals[p][v] = splat(Rule::kNeutral); }); });
  for (int64_t tap = 0; tap < taps.count; ++tap) {
    Vec weights[Vectors];
    unrolled<Vectors>([&](int v) { weights[v] = rule.weight(tap, channel + v * kLanes); });
    unrolled<Pixels>([&](int p) {
      const float* x = taps.pixels[tap * taps.stride + pixel + p] + channel;
      unrolled<Vectors>(
          [&](int v) { totals[p][v] = Rule::add(totals[p][v], access.load(x + v * kLanes), weights[v]); });
    });
  }
  unrolled<Pixels>([&](int p) {
    unrolled<Vectors>([&](int v) {
      const int64_t column = channel + v * kLanes;
      const Vec result = finished(totals[p][v], rule.finish, pixel + p, column, access);
      access.store(result, out.data + (pixel + p) * out.row_stride + column);
    });
  });
}

template <int Pixels, class Rule>
HWY_INLINE void slide_pixels(const Rule& rule, const Taps& taps, const Block& out, int64_t pixel) {
  int64_t channel = 0;
  for (; channel + 2 * kLanes <= out.columns; channel += 2 * kLanes) {
    slide_tile<Pixels, 2>(rule, taps, out, pixel, channel, Whole{});
  }
  for_each_vector(channel, out.columns,
                  [&](int64_t first, auto access) { slide_tile<Pixels, 1>(rule, taps, out, pixel, first, access); });
}

template <class Rule>
HWY_NOINLINE HWY_FLATTEN void slide(const Rule rule, const Taps taps, const Block out) {
  constexpr int kPixels = 4;  // With two vectors each, enough sums to keep two FMA units busy.
  int64_t pixel = 0;
  for (; pixel + kPixels <= out.rows; pixel += kPixels) slide_pixels<kPixels>(rule, taps, out, pixel);
  for (; pixel < out.rows; ++pixel) slide_pixels<1>(rule, taps, out, pixel);
}

}  // namespace

void depthwise(const Taps& taps, const float* weights, const Finish& finish, const Block& out) {
  slide(DepthwiseRule{weights, whole_vectors(out.columns), finish}, taps, out);
}

void pool(Reduction reduction, const Taps& taps, const Block& out) {
  with_reducer(reduction, [&]<class Reducer>(Reducer) { slide(PoolRule<Reducer>{}, taps, out); });
}

}  // namespace ortolan::ORTOLAN_TARGET
