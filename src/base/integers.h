#pragma once

#include <algorithm>
#include <cstdint>

namespace ortolan {

/// Rounds toward minus infinity; `divisor` is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

/// Rounds toward plus infinity; `divisor` is positive.
constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return value / divisor + (value % divisor > 0 ? 1 : 0);
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// The size, a multiple of `unit`, that cuts `total` into equal pieces of at most about `limit`.
constexpr int64_t even_piece(int64_t total, int64_t limit, int64_t unit = 1) {
  if (total <= 0) return unit;
  const int64_t pieces = ceil_div(total, limit > unit ? limit / unit * unit : unit);
  return round_up(ceil_div(total, pieces), unit);
}

struct Interval {
  int64_t first;
  int64_t last;
};

/// Part `index` of [0, total) cut into `parts` nearly equal parts at multiples of `unit`.
constexpr Interval share(int64_t index, int64_t parts, int64_t total, int64_t unit = 1) {
  const int64_t units = ceil_div(total, unit);
  return {units * index / parts * unit, std::min(total, units * (index + 1) / parts * unit)};
}

}  // namespace ortolan
