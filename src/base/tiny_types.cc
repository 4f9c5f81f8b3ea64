#include "base/tiny_types.h"

#include <utility>

#include "base/integers.h"
#include "base/types.h"

namespace ortolan {
namespace {

struct FloatFormat {
  int mantissa_bits;
  int bias;
  uint8_t sign;
  uint8_t largest;   // The code of the largest finite number.
  uint8_t nan;       // Equal to `sign` in the formats that give up negative zero for it.
  uint8_t overflow;  // What is too large becomes this, unless it saturates.
};

FloatFormat format_of(DataType type) {
  switch (type) {
    case DataType::Float8E4M3FN:
      return {3, 7, 0x80, 0x7e, 0x7f, 0x7f};
    case DataType::Float8E4M3FNUZ:
      return {3, 8, 0x80, 0x7f, 0x80, 0x80};
    case DataType::Float8E5M2:
      return {2, 15, 0x80, 0x7b, 0x7e, 0x7c};
    case DataType::Float8E5M2FNUZ:
      return {2, 16, 0x80, 0x7f, 0x80, 0x80};
    default:
      return {1, 1, 0x08, 0x07, 0x08, 0x07};  // Float4E2M1, in which a NaN becomes -0.
  }
}

constexpr int kExponentOnlyBias = 127;
constexpr uint8_t kExponentOnlyNan = 0xff;

float decode(DataType type, uint8_t code) {
  const int bits = bits_of(type);
  code &= (1 << bits) - 1;
  if (type == DataType::UInt4 || type == DataType::UInt2) return code;
  if (type == DataType::Int4 || type == DataType::Int2)
    return static_cast<float>(code >> (bits - 1) == 0 ? code : code - (1 << bits));
  if (type == DataType::Float8E8M0) return code == kExponentOnlyNan ? NAN : std::ldexp(1.0f, code - kExponentOnlyBias);

  const FloatFormat format = format_of(type);
  const int magnitude = code & ~format.sign;
  const float sign = (code & format.sign) != 0 ? -1 : 1;
  if (code == format.nan && type != DataType::Float4E2M1) return NAN;
  if (magnitude > format.largest)
    return magnitude == format.overflow && format.overflow != format.nan ? sign * INFINITY : NAN;
  const int exponent = std::max(magnitude >> format.mantissa_bits, 1);
  const int steps = magnitude - ((exponent - 1) << format.mantissa_bits);
  return sign * std::ldexp(static_cast<float>(steps), exponent - format.bias - format.mantissa_bits);
}

uint8_t to_exponent_only(float value, Rounding rounding) {
  if (std::isnan(value)) return kExponentOnlyNan;
  if (std::isinf(value) || value == 0)
    return !rounding.saturates ? kExponentOnlyNan : value == 0 ? 0 : kExponentOnlyNan - 1;
  int exponent = 0;
  const float mantissa = 2 * std::frexp(std::fabs(value), &exponent);
  const bool rounds_up = rounding.exponent == Rounding::Exponent::Up
                             ? mantissa > 1
                             : rounding.exponent == Rounding::Exponent::Nearest && mantissa >= 1.5f;
  const int code = exponent - 1 + kExponentOnlyBias + (rounds_up ? 1 : 0);
  const int kept = std::clamp(code, 0, kExponentOnlyNan - 1);
  return kept == code || rounding.saturates ? kept : kExponentOnlyNan;
}

}  // namespace

const std::array<float, 256>& tiny_values(DataType type) {
  constexpr auto kFirst = static_cast<size_t>(DataType::Float8E4M3FN);
  static const auto tables = [] {
    std::array<std::array<float, 256>, static_cast<size_t>(DataType::Int2) + 1 - kFirst> all{};
    for (size_t index = 0; index < all.size(); ++index) {
      for (int code = 0; code < 256; ++code) all[index][code] = decode(static_cast<DataType>(kFirst + index), code);
    }
    return all;
  }();
  return tables[static_cast<size_t>(type) - kFirst];
}

uint8_t to_tiny(DataType type, float value, Rounding rounding) {
  using enum DataType;
  if (type == Int4 || type == UInt4 || type == Int2 || type == UInt2)
    return convert<uint8_t>(value) & ((1 << bits_of(type)) - 1);
  if (type == Float8E8M0) return to_exponent_only(value, rounding);

  const FloatFormat format = format_of(type);
  const bool has_negative_zero = format.nan != format.sign || type == Float4E2M1;
  const uint8_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan | sign;

  // Counting steps of the last place from the bottom of the binade makes a carry into the next come out right.
  const float magnitude = std::min(std::fabs(value), 0x1p20f);
  const int exponent = std::max(magnitude == 0 ? INT32_MIN : std::ilogb(magnitude), 1 - format.bias);
  const auto steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, format.mantissa_bits - exponent)));
  const int code = ((exponent + format.bias - 1) << format.mantissa_bits) + steps;
  if (code > format.largest) return (rounding.saturates ? format.largest : format.overflow) | sign;
  return code == 0 && !has_negative_zero ? 0 : code | sign;
}

int64_t packed_count(DataType type, int64_t element_count) {
  return ceil_div(element_count, std::max(8 / bits_of(type), 1));
}

void unpack_bits(DataType type, std::span<std::byte> elements) {
  const auto bits = static_cast<size_t>(bits_of(type));
  for (size_t index = bits < 8 ? elements.size() : 0; index-- > 0;) {
    elements[index] = elements[index * bits / 8] >> (index * bits % 8) & static_cast<std::byte>((1 << bits) - 1);
  }
}

void pack_bits(DataType type, std::span<std::byte> elements) {
  const auto bits = static_cast<size_t>(bits_of(type));
  for (size_t index = 0; bits < 8 && index < elements.size(); ++index) {
    const std::byte element = std::exchange(elements[index], std::byte{0}) & static_cast<std::byte>((1 << bits) - 1);
    elements[index * bits / 8] |= element << (index * bits % 8);
  }
}

}  // namespace ortolan
