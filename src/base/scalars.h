// Arithmetic on single elements of any numeric type.
#pragma once

#include <bit>

#include "base/convert.h"

namespace ortolan {

/// `value` in a type whose arithmetic wraps around, since signed overflow is undefined.
template <class T>
auto wrapping(T value) {
  if constexpr (std::integral<T>) {
    return static_cast<std::make_unsigned_t<decltype(+value)>>(value);
  } else {
    return value;
  }
}

inline constexpr auto kAdd = [](auto a, auto b) { return wrapping(a) + wrapping(b); };
inline constexpr auto kMultiply = [](auto a, auto b) { return wrapping(a) * wrapping(b); };

// A NaN wins, as in NumPy.
inline constexpr auto kMinimum = [](auto a, auto b) { return a < b || std::isnan(a) ? a : b; };
inline constexpr auto kMaximum = [](auto a, auto b) { return a > b || std::isnan(a) ? a : b; };

/// Keys sort as the numbers do, with NaN last.
template <class T>
uint64_t ascending_key(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::floating_point<T>) {
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value) + 0.0);  // Adding 0 makes -0 the same as 0.
    return std::isnan(value) ? UINT64_MAX : bits ^ (static_cast<uint64_t>(static_cast<int64_t>(bits) >> 63) | kSign);
  } else {
    return static_cast<uint64_t>(value) ^ (std::signed_integral<T> ? kSign : 0);
  }
}

/// An order for sorting, in which NaN comes last.
inline constexpr auto kSortsBefore = []<class T>(const T& a, const T& b) {
  if constexpr (std::floating_point<T>) {
    return a < b || (std::isnan(b) && !std::isnan(a));
  } else {
    return a < b;
  }
};

}  // namespace ortolan
