#pragma once

#include "kernels/simd/vector.h"

namespace ortolan::ORTOLAN_TARGET {

// A reducer has a neutral value, `add` for one more element, and `merge` for two partial results.

struct SumReducer {
  static constexpr float kNeutral = 0;
  static HWY_INLINE Vec merge(Vec a, Vec b) { return hn::Add(a, b); }
  static HWY_INLINE Vec add(Vec total, Vec x) { return hn::Add(total, x); }
  static HWY_INLINE float across_lanes(Vec total) { return hn::ReduceSum(kTag, total); }
};

struct SquaresReducer : SumReducer {
  static HWY_INLINE Vec add(Vec total, Vec x) { return hn::MulAdd(x, x, total); }
};

template <bool IsMax>
struct ExtremeReducer {
  static constexpr float kNeutral = IsMax ? -kInfinity : kInfinity;
  static HWY_INLINE Vec merge(Vec a, Vec b) { return IsMax ? maximum(a, b) : minimum(a, b); }
  static HWY_INLINE Vec add(Vec total, Vec x) { return merge(total, x); }
  static HWY_INLINE float across_lanes(Vec total) {
    if (!hn::AllFalse(kTag, hn::IsNaN(total))) return __builtin_nanf("");
    return IsMax ? hn::ReduceMax(kTag, total) : hn::ReduceMin(kTag, total);
  }
};

template <class Use>
HWY_INLINE void with_reducer(Reduction reduction, const Use& use) {
  switch (reduction) {
    case Reduction::Sum:
      return use(SumReducer{});
    case Reduction::SumOfSquares:
      return use(SquaresReducer{});
    case Reduction::Max:
      return use(ExtremeReducer<true>{});
    case Reduction::Min:
      return use(ExtremeReducer<false>{});
  }
}

// Long sums are taken in runs of this many vectors, or rounding would grow with their length.
inline constexpr int64_t kRunLength = 512;

/// Reduces `element(index, access)` over [0, count).
template <class Reducer, class ElementAt>
HWY_INLINE float reduce(int64_t count, const ElementAt& element) {
  constexpr int kChains = 4;  // Independent totals, to hide the latency of an addition.
  const Vec neutral = splat(Reducer::kNeutral);
  Vec total = neutral;
  int64_t index = 0;
  while (count - index >= kChains * kLanes) {
    Vec chains[kChains] = {neutral, neutral, neutral, neutral};
    for (const int64_t last = smaller(count, index + kRunLength * kLanes); index + kChains * kLanes <= last;) {
      unrolled<kChains>([&](int i) { chains[i] = Reducer::add(chains[i], element(index + i * kLanes, Whole{})); });
      index += kChains * kLanes;
    }
    const Vec run = Reducer::merge(Reducer::merge(chains[0], chains[1]), Reducer::merge(chains[2], chains[3]));
    total = Reducer::merge(total, run);
  }
  for_each_vector(index, count, [&](int64_t i, auto access) {
    total = Reducer::add(total, access.fill_rest(element(i, access), neutral));
  });
  return Reducer::across_lanes(total);
}

}  // namespace ortolan::ORTOLAN_TARGET
