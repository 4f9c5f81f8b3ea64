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

/// An exponential as 2^n times e^r, with |r| <= ln(2) / 2.
struct ExpFactors {
  Vec power_of_two;
  Vec series;
};

/// Those of e^(Sign x), for an exponent in [-88, 89]. They reach 0 and infinity at the two ends.
template <int Sign>
HWY_INLINE ExpFactors exp_factors(Vec x) {
  // Adding 1.5 * 2^23 rounds to an integer, which lands in the low bits, already biased as an exponent.
  const Vec rounder = splat(0x1.8p23f + 127);
  const Vec biased = hn::MulAdd(x, splat(Sign * 1.44269504f), rounder);
  const Vec n = hn::Sub(biased, rounder);
  const Vec rough_ln2 = splat(-0.693359375f);  // It is taken in two parts.
  const Vec rough = Sign > 0 ? hn::MulAdd(n, rough_ln2, x) : hn::MulSub(n, rough_ln2, x);
  const Vec r = hn::MulAdd(n, splat(2.12194440e-4f), rough);
  const Vec power_of_two = hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToSigned<Tag>(), biased)));
  return {power_of_two, polynomial(r, 1.0f, 0.999999943f, 0.49999352f, 0.166669457f, 0.0418792516f, 0.0083333255f)};
}

HWY_INLINE Vec exp_in_range(Vec x) {
  const ExpFactors factors = exp_factors<1>(x);
  return hn::Mul(factors.series, factors.power_of_two);
}

/// Within 5e-7, relative. At the two ends of the range, e^x is made as the square of e^(x/2).
HWY_INLINE Vec exp(Vec x) {
  const auto is_extreme = hn::Gt(hn::Abs(x), splat(87));
  const Vec root = exp_in_range(hn::IfThenElse(is_extreme, clamp(hn::Mul(x, splat(0.5f)), splat(-60), splat(60)), x));
  return hn::Mul(root, hn::IfThenElse(is_extreme, root, splat(1)));
}

/// e^x - 1 for x up to 0, which does not cancel near 0.
HWY_INLINE Vec expm1_of_negative(Vec x) {
  const Vec near =
      hn::Mul(x, polynomial(x, 1.0f, 0.49999998f, 0.166664998f, 0.041667155f, 0.00836977841f, 0.00138888792f));
  const Vec far = hn::Sub(exp_in_range(clamp(x, splat(-32), splat(0))), splat(1));
  return hn::IfThenElse(hn::Gt(x, splat(-0.35f)), near, far);
}

/// log(1 + x) for x in [-0.5, 1], as 2 atanh(x / (2 + x)).
HWY_INLINE Vec log1p_in_range(Vec x) {
  const Vec s = hn::Div(x, hn::MulAdd(x, splat(0.5f), splat(1)));
  const Vec square = hn::Mul(hn::Mul(s, s), splat(0.25f));
  return hn::Mul(s, polynomial(square, 1.0f, 1.0f / 3, 1.0f / 5, 1.0f / 7, 1.0f / 9, 1.0f / 11, 1.0f / 12));
}

/// Within 5e-7, relative.
HWY_INLINE Vec log(Vec x) {
  const hn::RebindToSigned<Tag> integers;
  const auto is_denormal = hn::Lt(x, splat(0x1p-126f));
  const auto bits = hn::BitCast(integers, hn::IfThenElse(is_denormal, hn::Mul(x, splat(0x1p24f)), x));

  // x is 2^exponent times a mantissa between sqrt(1/2) and sqrt(2).
  const auto exponent = hn::ShiftRight<23>(hn::Sub(bits, hn::BitCast(integers, splat(0.707106781f))));
  const Vec mantissa = hn::BitCast(kTag, hn::Sub(bits, hn::ShiftLeft<23>(exponent)));
  const Vec n = hn::Sub(hn::ConvertTo(kTag, exponent), hn::IfThenElseZero(is_denormal, splat(24)));
  const Vec usual = hn::MulAdd(n, splat(0.693147181f), log1p_in_range(hn::Sub(mantissa, splat(1))));

  const Vec not_positive = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity), splat(__builtin_nanf("")));
  return hn::IfThenElse(hn::Gt(x, splat(0)), hn::IfThenElse(hn::Lt(x, splat(kInfinity)), usual, x), not_positive);
}

inline constexpr float kLargestReducibleAngle = 8192;

/// sin(x + quarter_turns pi / 2), within 2e-7, for |x| up to kLargestReducibleAngle.
HWY_INLINE Vec sine(Vec x, int quarter_turns) {
  const hn::RebindToSigned<Tag> integers;
  const Vec rounder = splat(0x1.8p23f);
  const Vec rounded = hn::MulAdd(x, splat(0.636619772f), rounder);
  const Vec n = hn::Sub(rounded, rounder);

  // Pi / 2 in three parts, of which the first two are so short that their products are exact.
  Vec r = hn::NegMulAdd(n, splat(0x1.92p0f), x);
  r = hn::NegMulAdd(n, splat(0x1.fb4p-12f), r);
  r = hn::NegMulAdd(n, splat(7.54978995e-8f), r);
  const Vec square = hn::Mul(r, r);
  const Vec odd = hn::Mul(r, polynomial(square, 1.0f, -1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880));
  const Vec even = polynomial(square, 1.0f, -0.5f, 1.0f / 24, -1.0f / 720, 1.0f / 40320);

  const auto quadrant = hn::Add(hn::BitCast(integers, rounded), hn::Set(integers, quarter_turns));
  const Vec value = hn::IfThenElse(hn::RebindMask(kTag, hn::TestBit(quadrant, hn::Set(integers, 1))), even, odd);
  return hn::Xor(value, hn::And(hn::BitCast(kTag, hn::ShiftLeft<30>(quadrant)), splat(-0.0f)));
}

/// 1 + e^-x, the denominator of the logistic function.
HWY_INLINE Vec logistic_denominator(Vec x) {
  // Below e^-32 the sum is 1 anyway, and the limit keeps slow denormals away.
  const ExpFactors factors = exp_factors<-1>(clamp(x, splat(-89), splat(32)));
  return hn::MulAdd(factors.series, factors.power_of_two, splat(1));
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
