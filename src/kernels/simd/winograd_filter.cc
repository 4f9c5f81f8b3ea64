// Winograd's transform of the weights, a row of the filter's values at a time.
#include "kernels/simd/winograd_forms.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

/// What the filter's values at each pair of points are multiplied by, so that the transforms need not be.
struct PairScales {
  explicit consteval PairScales(const WinogradAxis& axis) {
    for (int own = 0; own < axis.pair_count; ++own) {
      const double square = axis.pairs[own] * axis.pairs[own];
      double divisor = 2 * square;
      for (int pair = 0; pair < axis.pair_count; ++pair) {
        if (pair != own) divisor *= square - axis.pairs[pair] * axis.pairs[pair];
      }
      of_pair[own] = static_cast<float>(1 / divisor);
    }
  }

  float of_pair[3] = {};
};

/// One of the filter's values along an axis, from the taps `tap(0)` to `tap(2)`.
template <WinogradAxis Axis, class Tap>
HWY_INLINE Vec filter_value(int value, const Tap& tap) {
  static constexpr PairScales kScales(Axis);
  if (Axis.inputs == 1) return tap(0);
  if (value == Axis.filter_values - 1) return tap(2);
  if (value == 0) return Axis.stride > 1 ? tap(1) : Axis.pair_count % 2 == 0 ? tap(0) : hn::Neg(tap(0));

  const int pair = (value - 1) / 2;
  const Vec point = splat(static_cast<float>(value % 2 == 1 ? Axis.pairs[pair] : -Axis.pairs[pair]));
  const Vec square = splat(static_cast<float>(Axis.pairs[pair] * Axis.pairs[pair]));
  const Vec sum = Axis.stride > 1 ? hn::MulAdd(point, tap(0), hn::Mul(square, tap(2)))
                                  : hn::MulAdd(point, tap(1), hn::MulAdd(square, tap(2), tap(0)));
  return hn::Mul(sum, splat(kScales.of_pair[pair]));
}

template <WinogradForm Form, int Row, int Vectors>
HWY_NOINLINE HWY_FLATTEN void transform_filter_row(const WinogradFilterRow job) {
  constexpr int kTaps = Form.vertical.inputs == 1 ? 3 : 9;
  constexpr int64_t kWidth = Vectors * kLanes;
  const float* taps = job.taps;
  float* values = job.out.data;
  for (int64_t k = 0; k < job.out.rows; ++k, taps += kTaps * kWidth, values += job.out.row_stride) {
    unrolled<Vectors>([&](int v) {
      Vec half_done[3];
      unrolled<3>([&](int x) {
        const auto tap = [&](int y) { return Whole::load(taps + (3 * y + x) * kWidth + v * kLanes); };
        half_done[x] = filter_value<Form.vertical>(Row, tap);
      });
      unrolled<Form.horizontal.filter_values>([&](int value) {
        Whole::store(filter_value<Form.horizontal>(value, [&](int x) { return half_done[x]; }),
                     values + value * job.value_stride + v * kLanes);
      });
    });
  }
}

}  // namespace

void winograd_filter(const WinogradFilterRow& job) {
  with_form(job.form, [&]<WinogradForm Form>() {
    with_constant<Form.vertical.filter_values>(job.row + 1, [&]<int Count>() {
      (job.out.columns > kLanes ? transform_filter_row<Form, Count - 1, 2>
                                : transform_filter_row<Form, Count - 1, 1>)(job);
    });
  });
}

}  // namespace ortolan::ORTOLAN_TARGET
