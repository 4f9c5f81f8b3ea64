// What the staged products share.
#pragma once

#include "kernels/simd/tile.h"
#include "kernels/staged_kernels.h"

namespace ortolan::ORTOLAN_TARGET {

static_assert(kLanes == kLineFloats && kStagedPanelWidth == 2 * kLanes);

inline constexpr int64_t kGroupFloats = kStagedRows * kLineFloats;

/// Calls `body(k, load)` for each line of the tile that starts at `row`, where `load(r)` gives that of its row r. Lines
/// are filled up with zeros, and tiles with their last row.
template <class Body>
HWY_INLINE void for_each_line(const StagedRows& job, int64_t row, const Body& body) {
  for (int64_t k = 0; k < job.depth;) {
    const float* starts[kStagedRows];
    int64_t last = job.depth;
    if (job.taps.pixels == nullptr) {
      unrolled<kStagedRows>(
          [&](int r) { starts[r] = job.a + smaller(row + r, job.rows - 1) * job.a_stride + job.first_k; });
    } else {
      const int64_t tap = static_cast<uint32_t>(job.first_k + k) / static_cast<uint32_t>(job.run_length);
      const int64_t skipped = job.first_k + k - tap * job.run_length;
      const float* const* pixels = job.taps.pixels + tap * job.taps.stride;
      unrolled<kStagedRows>(
          [&](int r) { starts[r] = pixels[smaller(row + r, job.rows - 1)] + job.taps.offset + skipped; });
      last = smaller(last, k + job.run_length - skipped);
    }
    for_each_vector(0, last - k, [&](int64_t index, auto access) {
      body(k + index, [&](int r) { return access.load(starts[r] + index); });
    });
    k = last;
  }
}

/// A tile touches a little of each of many rows, which the hardware does not foresee.
HWY_INLINE void prefetch_rows(const float* matrix, int64_t row_stride, int64_t row) {
  if (row_stride == 0) return;
  const float* line = matrix + row * row_stride;
  unrolled<kStagedRows>([&](int) {
    __builtin_prefetch(line, 0, 2);
    __builtin_prefetch(line + kLanes, 0, 2);
    line += row_stride;
  });
}

/// Calls `compute.operator()<Rows, Vectors>(tile, row)` for each tile of a product.
template <class Compute>
HWY_INLINE void for_each_tile(const StagedProduct& product, const Compute& compute) {
  const float* tile = product.tiles;
  for (int64_t row = 0; row < product.out.rows; row += kStagedRows, tile += product.tile_stride) {
    prefetch_rows(product.out.data, product.out.row_stride, row);
    for (int i = 0; i < product.finish.addend_count; ++i)
      prefetch_rows(product.finish.addends[i].data, product.finish.addends[i].row_stride, row);
    with_constant<kStagedRows>(smaller(kStagedRows, product.out.rows - row), [&]<int Rows>() {
      product.out.columns > kLanes ? compute.template operator()<Rows, 2>(tile, row)
                                   : compute.template operator()<Rows, 1>(tile, row);
    });
  }
}

HWY_INLINE int64_t tile_count(const StagedProduct& product) {
  return (product.out.rows + kStagedRows - 1) / kStagedRows;
}

template <int Rows, int Vectors>
HWY_INLINE void store_sums(TileSums<Rows, Vectors>& sums, const StagedProduct& product, int64_t row) {
  if (product.accumulates) sums.add({product.out.data, product.out.row_stride, 1}, row, product.out.columns);
  sums.store(product.finish, product.out, row);
}

}  // namespace ortolan::ORTOLAN_TARGET
