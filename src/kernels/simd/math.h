// Transcendental functions on vectors. The coefficients are minimax fits of relative error; the bounds quoted are
// those that tests/cpp/elementwise_test.cc holds them to.
#pragma once

#include "kernels/simd/vector.h"

namespace ortolan::ORTOLAN_TARGET {

/// c0 + c1 x + c2 x^2 + ...
template <class... Higher>
HWY_INLINE Vec polynomial(Vec x, float c0, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(c0);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(c0));
  }
}

/// e^x for x in [-88, 89], as 2^n e^r with |r| <= ln(2) / 2. It reaches 0 and infinity at the two ends.
HWY_INLINE Vec exp_in_range(Vec x) {
  // Adding 1.5 * 2^23 rounds to an integer, which lands in the low bits, already biased as an exponent.
  const Vec rounder = splat(0x1.8p23f + 127);
  const Vec biased = hn::MulAdd(x, splat(1.44269504f), rounder);
  const Vec n = hn::Sub(biased, rounder);
  const Vec r = hn::MulAdd(n, splat(2.12194440e-4f), hn::MulAdd(n, splat(-0.693359375f), x));  // ln(2) in two parts.
  const Vec power_of_two = hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToSigned<Tag>(), biased)));
  const Vec series = polynomial(r, 1.0f, 0.999999943f, 0.49999352f, 0.166669457f, 0.0418792516f, 0.0083333255f);
  return hn::Mul(series, power_of_two);
}

/// 1 + e^-x, the denominator of the logistic function.
HWY_INLINE Vec logistic_denominator(Vec x) {
  // Below e^-32 the sum is 1 anyway, and the limit keeps slow denormals away.
  return hn::Add(splat(1), exp_in_range(clamp(hn::Neg(x), splat(-32), splat(89))));
}

/// An odd function that is `x * ratio` for |x| up to `limit`, and exactly 1 or -1 beyond.
HWY_INLINE Vec saturating(Vec x, Vec ratio, float limit) {
  const Vec magnitude = hn::Mul(hn::Abs(x), ratio);
  const auto saturated = hn::Or(hn::Gt(hn::Abs(x), splat(limit)), hn::Gt(magnitude, splat(1)));
  return hn::CopySignToAbs(hn::IfThenElse(saturated, splat(1), magnitude), x);
}

/// Within 5e-7, relative.
HWY_INLINE Vec erf(Vec x) {
  const Vec square = hn::Mul(x, x);
  const Vec numerator =
      polynomial(square, 1.12837914f, 0.19354563f, 0.0531018257f, 0.0038833703f, 0.000284566831f, 1.98678209e-06f);
  const Vec denominator =
      polynomial(square, 1.0f, 0.504857904f, 0.115350239f, 0.0152073027f, 0.0011855782f, 3.74202215e-05f);
  return saturating(x, hn::Div(numerator, denominator), 3.9f);
}

/// Within 5e-7, relative.
HWY_INLINE Vec tanh(Vec x) {
  const Vec square = hn::Mul(x, x);
  const Vec numerator = polynomial(square, 1.0f, 0.133810264f, 0.00349558901f, 2.0609096e-05f, 1.33546785e-08f);
  const Vec denominator = polynomial(square, 1.0f, 0.46714342f, 0.0258769856f, 0.000328563623f, 7.77656569e-07f);
  return saturating(x, hn::Div(numerator, denominator), 9.0f);
}

}  // namespace ortolan::ORTOLAN_TARGET
