// Register tiles whose rows of A lie a constant apart. One pointer then serves them all, so a narrow tile can be tall.
#pragma once

#include "kernels/simd/table.h"
#include "kernels/simd/tile.h"

namespace ortolan::ORTOLAN_TARGET {

template <int Vectors>
inline constexpr int kStridedRows = Vectors == 1 ? 2 * kTileRows : kTileRows * kPanelVectors / Vectors;

/// Adds the products for one k, and moves `b` on to the next.
template <int64_t RowStride, int Rows, int Vectors>
HWY_INLINE void add_products(TileSums<Rows, Vectors>& sums, const float* a, const float*& b) {
  Vec b_row[Vectors];
  unrolled<Vectors>([&](int v) { b_row[v] = hn::Load(kTag, b + v * kLanes); });
  unrolled<Rows>([&](int r) {
    const Vec a_value = splat(a[r * RowStride]);
    unrolled<Vectors>([&](int v) { sums.at[r][v] = multiply_add(a_value, b_row[v], sums.at[r][v]); });
  });
  b += Vectors * kLanes;
}

}  // namespace ortolan::ORTOLAN_TARGET
