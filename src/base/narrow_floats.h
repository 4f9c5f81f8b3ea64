// Conversions of the floating-point types that C++20 lacks. They round to nearest, ties to even.
#pragma once

#include <ortolan/data_type.h>

#include <bit>
#include <cmath>

namespace ortolan {

inline float widen(BFloat16 value) {
  return std::bit_cast<float>(uint32_t{value.bits} << 16);
}

inline float widen(Float16 value) {
  constexpr uint32_t kInfinity = 0x7c00;
  const uint32_t magnitude = value.bits & 0x7fffU;
  const uint32_t sign = (value.bits & 0x8000U) << 16;
  const bool is_subnormal = magnitude < 0x400;
  const uint32_t rebias = magnitude >= kInfinity ? 255 - 31 : 127 - 15;
  const uint32_t normal = (magnitude << 13) + (rebias << 23);
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24f);
  return std::bit_cast<float>(sign | (is_subnormal ? subnormal : normal));
}

/// Drops the low `count` bits, rounding to nearest even.
inline uint32_t round_off(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

inline BFloat16 to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return {static_cast<uint16_t>(std::isnan(value) ? bits >> 16 | 0x40 : round_off(bits, 16))};
}

inline Float16 to_float16(float value) {
  const float magnitude = std::fabs(value);
  // Adding 0.5 lines a subnormal's bits up with the end of the mantissa, and the addition rounds them.
  const uint32_t subnormal = std::bit_cast<uint32_t>(magnitude + 0.5f) - std::bit_cast<uint32_t>(0.5f);
  const uint32_t normal = round_off(std::bit_cast<uint32_t>(magnitude) - ((127U - 15) << 23), 13);
  const uint32_t beyond = std::isnan(value) ? 0x7e00 : 0x7c00;
  const uint32_t bits = magnitude < 0x1p-14f ? subnormal : magnitude < 0x1p16f ? normal : beyond;
  return {static_cast<uint16_t>(bits | (std::bit_cast<uint32_t>(value) >> 16 & 0x8000))};
}

/// A float that rounds to any narrower type as `value` itself would: an inexact result is made odd.
inline float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const uint32_t toward_zero = std::bit_cast<uint32_t>(nearest) - (std::fabs(nearest) > std::fabs(value) ? 1 : 0);
  return std::bit_cast<float>(toward_zero | 1);
}

}  // namespace ortolan
