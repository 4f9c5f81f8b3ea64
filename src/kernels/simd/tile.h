// What the register tiles of all products share.
#pragma once

#include "kernels/simd/vector.h"

namespace ortolan::ORTOLAN_TARGET {

/// Spreads the prefetch of the next panel over this one's tiles, since weights usually come from far away.
struct Prefetcher {
  /// For `tiles` tiles, each of which advances once for every `bytes` that it reads.
  HWY_INLINE Prefetcher(const void* upcoming, int64_t bytes, int64_t tiles)
      : address(static_cast<const char*>(upcoming)),
        step(smaller(kCacheLine, static_cast<int32_t>(bytes) / static_cast<int32_t>(tiles) + 1)) {}

  HWY_INLINE void advance() {
    __builtin_prefetch(address, 0, 2);
    address += step;
  }

  const char* address;
  int64_t step;
};

/// A tile of one or two rows has too few sums to hide the latency of a multiply-add, so the last two tiles share.
HWY_INLINE int64_t next_tile_height(int64_t rows_left) {
  return rows_left > kTileRows + 3 ? kTileRows : rows_left > kTileRows ? rows_left / 2 : rows_left;
}

/// On x86 the instructions are spelled out. Left to choose, GCC moves the sums around and spills some, costing a
/// quarter.
HWY_INLINE Vec multiply_add(Vec a, Vec b, Vec sum) {
#ifdef __FMA__
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#else
  return hn::MulAdd(a, b, sum);
#endif
}

template <int Rows, int Vectors>
struct TileSums {
  /// Calls `body(sum, row, column)` on the whole tile.
  template <class Body>
  HWY_INLINE void for_each(const Body& body) {
    unrolled<Rows>([&](int r) { unrolled<Vectors>([&](int v) { body(at[r][v], r, v * kLanes); }); });
  }

  HWY_INLINE void clear() {
    for_each([](Vec& sum, int, int64_t) { sum = hn::Zero(kTag); });
  }

  /// The same with `body(sum, address, access)`, for the tile that starts at `corner`.
  template <class T, class Body>
  HWY_INLINE void for_each_in(T* corner, int64_t row_stride, int64_t columns, const Body& body) {
    const auto with_last = [&](auto last) {
      unrolled<Rows>([&](int r) {
        unrolled<Vectors - 1>([&](int v) { body(at[r][v], corner + v * kLanes, Whole{}); });
        body(at[r][Vectors - 1], corner + (Vectors - 1) * kLanes, last);
        corner = opaque(corner + row_stride);
      });
    };
    columns == Vectors* kLanes ? with_last(Whole{})
                               : with_last(Partial{static_cast<size_t>(columns - (Vectors - 1) * kLanes)});
  }

  HWY_INLINE void add(const Operand addend, int64_t row, int64_t columns) {
    for_each_in(addend.data + row * addend.row_stride, addend.row_stride, columns,
                [](Vec& sum, const float* from, auto access) { sum = hn::Add(sum, access.load(from)); });
  }

  /// Finishes the sums, and stores them from `row` on.
  HWY_INLINE void store(const Finish& finish, const Block out, int64_t row) {
    for (int i = 0; i < finish.addend_count; ++i) add(finish.addends[i], row, out.columns);
    if (finish.clamps) {
      const Vec low = splat(finish.low);
      const Vec high = splat(finish.high);
      for_each([&](Vec& sum, int, int64_t) { sum = clamp(sum, low, high); });
    }
    for_each_in(out.data + row * out.row_stride, out.row_stride, out.columns,
                [](Vec& sum, float* to, auto access) { access.store(sum, to); });
  }

  Vec at[Rows][Vectors];
};

}  // namespace ortolan::ORTOLAN_TARGET
