// Arithmetic on single elements of any numeric type.
#pragma once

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

/// An order for sorting, in which NaN comes last.
inline constexpr auto kSortsBefore = []<class T>(const T& a, const T& b) {
  if constexpr (std::floating_point<T>) {
    return a < b || (std::isnan(b) && !std::isnan(a));
  } else {
    return a < b;
  }
};

}  // namespace ortolan
