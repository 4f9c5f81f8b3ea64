// One step of a recurrent layer: the product of a single row, and the usual gates.
#include "kernels/simd/math.h"
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

/// `Vectors` sums from `column` on, which lie in panels of `PanelVectors` each.
template <int Vectors, int PanelVectors>
HWY_INLINE void multiply_vectors(const RowProduct& product, int64_t column) {
  const int64_t depth = product.depth;
  const float* b = product.panels + column * depth;
  Vec sums[Vectors];
  unrolled<Vectors>([&](int v) { sums[v] = hn::Zero(kTag); });
  for (int64_t k = 0; k < depth; ++k, b += PanelVectors * kLanes) {
    const Vec a = splat(product.a[k]);
    unrolled<Vectors>([&](int v) {
      const int64_t panel = v / PanelVectors;
      const int64_t vector = panel * depth * PanelVectors + v % PanelVectors;
      sums[v] = hn::MulAdd(a, hn::Load(kTag, b + vector * kLanes), sums[v]);
    });
  }
  unrolled<Vectors>([&](int v) { Whole::store(sums[v], product.out + column + v * kLanes); });
}

/// Takes as many panels at a time as there are left, up to `Vectors`. Only the last panel can be narrow.
template <int Vectors>
HWY_INLINE void multiply_from(const RowProduct& product, int64_t column) {
  if constexpr (Vectors < kPanelVectors || Vectors % kPanelVectors == 0) {
    constexpr int kWidth = Vectors < kPanelVectors ? Vectors : kPanelVectors;
    for (; product.columns - column > (Vectors - 1) * kLanes; column += Vectors * kLanes)
      multiply_vectors<Vectors, kWidth>(product, column);
  }
  if constexpr (Vectors > 1) multiply_from<Vectors - 1>(product, column);
}

HWY_INLINE Vec over_logistic_denominator(Vec numerator, Vec x) {
  return hn::Div(numerator, logistic_denominator(x));
}

}  // namespace

HWY_FLATTEN void multiply_row(const RowProduct& product) {
  constexpr int kSumsInFlight = 8;  // Two FMA units, each with a latency of four.
  multiply_from<kSumsInFlight>(product, 0);
}

// Both cells take two passes. One would be a chain so long that the processor could not overlap two vectors' work.

HWY_FLATTEN void step_lstm(const CellStep& given) {
  enum { kInput, kOutput, kForget, kCandidate };
  const CellStep step = given;
  const auto gate = [&](int which, int64_t unit, auto access) {
    const int64_t index = which * step.hidden + unit;
    return hn::Add(access.load(step.sums + index), access.load(step.projected + index));
  };
  for_each_vector(0, step.hidden, [&](int64_t unit, auto access) {
    const Vec kept = over_logistic_denominator(access.load(step.memory + unit), gate(kForget, unit, access));
    const Vec added = over_logistic_denominator(tanh(gate(kCandidate, unit, access)), gate(kInput, unit, access));
    access.store(hn::Add(kept, added), step.memory + unit);
  });
  for_each_vector(0, step.hidden, [&](int64_t unit, auto access) {
    const Vec state = over_logistic_denominator(tanh(access.load(step.memory + unit)), gate(kOutput, unit, access));
    access.store(state, step.state + unit);
  });
}

HWY_FLATTEN void step_gru(const CellStep& given) {
  const CellStep step = given;
  float* candidates = step.sums + 2 * step.hidden;
  const auto gate = [&](int64_t index, auto access) {
    return hn::Add(access.load(step.sums + index), access.load(step.projected + index));
  };
  for_each_vector(0, step.hidden, [&](int64_t unit, auto access) {
    Vec product = access.load(candidates + unit);
    if (step.inner_bias != nullptr) product = hn::Add(product, access.load(step.inner_bias + unit));
    access.store(over_logistic_denominator(product, gate(step.hidden + unit, access)), candidates + unit);
  });
  for_each_vector(0, step.hidden, [&](int64_t unit, auto access) {
    const Vec candidate = tanh(gate(2 * step.hidden + unit, access));
    const Vec update = over_logistic_denominator(splat(1), gate(unit, access));
    const Vec kept = hn::Mul(update, access.load(step.state + unit));
    access.store(hn::MulAdd(hn::Sub(splat(1), update), candidate, kept), step.state + unit);
  });
}

}  // namespace ortolan::ORTOLAN_TARGET
