// Sliding windows in which each channel keeps to itself, or to a small group: depthwise convolution and pooling.
#include "kernels/simd/lane_groups.h"
#include "kernels/simd/reducers.h"
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

template <class Lanes>
struct DepthwiseRule {
  static constexpr float kNeutral = 0;

  Lanes lanes;
  const float* weights;
  int64_t weight_stride;
  Finish finish;

  HWY_INLINE Vec weight(int64_t row, int64_t channel) const {
    return Whole::load(weights + row * weight_stride + channel);
  }
  static HWY_INLINE Vec add(Vec total, Vec x, Vec weight) { return hn::MulAdd(x, weight, total); }
};

template <class Reducer>
struct PoolRule {
  static constexpr float kNeutral = Reducer::kNeutral;
  static constexpr OwnLanes lanes{};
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
    for (int64_t member = 0; member < rule.lanes.group_size(); ++member) {
      const auto pick = rule.lanes.picker(member);
      Vec weights[Vectors];
      unrolled<Vectors>(
          [&](int v) { weights[v] = rule.weight(tap * rule.lanes.group_size() + member, channel + v * kLanes); });
      unrolled<Pixels>([&](int p) {
        const float* x = taps.pixels[tap * taps.stride + pixel + p] + channel;
        unrolled<Vectors>(
            [&](int v) { totals[p][v] = Rule::add(totals[p][v], pick(access.load(x + v * kLanes)), weights[v]); });
      });
    }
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

void depthwise(const Taps& taps, const GroupWeights& weights, const Finish& finish, const Block& out) {
  const auto slide_with = [&]<class Lanes>(Lanes lanes) {
    slide(DepthwiseRule<Lanes>{lanes, weights.data, whole_vectors(out.columns), finish}, taps, out);
  };
  weights.group_size == 1 ? slide_with(OwnLanes{}) : slide_with(GroupLanes{weights.group_size});
}

void pool(Reduction reduction, const Taps& taps, const Block& out) {
  with_reducer(reduction, [&]<class Reducer>(Reducer) { slide(PoolRule<Reducer>{}, taps, out); });
}

}  // namespace ortolan::ORTOLAN_TARGET
