#pragma once

#include <limits>
#include <vector>

#include "base/narrow_floats.h"
#include "base/types.h"

namespace ortolan {

template <class T>
concept NarrowFloat = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

using Convertible = NumbersAndBool::With<Float16, BFloat16>;

/// ONNX's Cast. Where C++ leaves it undefined, a NaN becomes 0 and what 64 bits cannot hold saturates, on every
/// processor alike; narrow integers then wrap.
template <class To, class From>
To convert(From value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (NarrowFloat<From>) {
    return convert<To>(widen(value));
  } else if constexpr (NarrowFloat<To> && !std::same_as<From, float>) {
    return convert<To>(round_to_odd(static_cast<double>(value)));
  } else if constexpr (std::same_as<To, Float16>) {
    return to_float16(value);
  } else if constexpr (std::same_as<To, BFloat16>) {
    return to_bfloat16(value);
  } else if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    if (std::fabs(value) < From(0x1p63)) return static_cast<To>(static_cast<int64_t>(value));
    if (std::same_as<To, uint64_t> && value > 0 && value < From(0x1p64)) return static_cast<To>(value);
    return std::isnan(value) ? 0 : value > 0 ? std::numeric_limits<To>::max() : std::numeric_limits<To>::min();
  } else {
    return static_cast<To>(value);
  }
}

/// What Cast's attributes say about the 8-bit floats.
struct Rounding {
  enum class Exponent { Up, Down, Nearest };  // For float8_e8m0fnu, which has nothing else.

  bool saturates = true;
  Exponent exponent = Exponent::Up;
};

/// Converts `count` contiguous elements between any two types that are not collections.
void convert_elements(DataType from_type, const void* from, DataType to_type, void* to, int64_t count,
                      Rounding rounding = {});

/// The elements of a small tensor of any numeric type and strides.
std::vector<double> doubles_of(const Tensor& tensor);
std::vector<int64_t> integers_of(const Tensor& tensor);

}  // namespace ortolan
