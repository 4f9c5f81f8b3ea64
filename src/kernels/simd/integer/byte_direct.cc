// With a dot-product instruction and weights whose zero point is the middle level, A is read where it lies.
#include "kernels/simd/integer/table.h"
#include "kernels/simd/tile.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

HWY_INLINE Words with_signs_flipped(Words bytes) {
  return hn::Xor(bytes, hn::BitCast(kWords, hn::Set(kSignedBytes, INT8_MIN)));
}

template <int Rows, int Vectors, bool IsSigned>
HWY_NOINLINE HWY_FLATTEN void multiply_direct_tile(const DirectByteProduct& product, int64_t row, int64_t column,
                                                   Prefetcher& prefetcher) {
  Words sums[Rows][Vectors];
  const Words zero_point = hn::Set(kWords, kWeightOffset - product.a.zero_point - (IsSigned ? kMiddleLevel : 0));
  unrolled<Vectors>([&](int v) {
    const Words start = hn::Mul(load_words(product.column_sums + column + v * kLanes), zero_point);
    unrolled<Rows>([&](int r) { sums[r][v] = start; });
  });

  Prefetcher local = prefetcher;
  const TapsOf<uint8_t>& taps = product.taps;
  const uint8_t* b = product.panels + column * product.column_bytes;
  for (int64_t tap = 0; tap < taps.count; ++tap) {
    const uint8_t* a[Rows];
    if (taps.pixels == nullptr) {
      unrolled<Rows>([&](int r) { a[r] = product.a.data + (row + r) * product.a.stride; });
    } else {
      unrolled<Rows>([&](int r) { a[r] = taps.pixels[tap * taps.stride + row + r]; });
    }
    for (int64_t k = taps.offset, last = k + product.run_length; k < last; k += kQuad, b += kBytePanelWidth * kQuad) {
      local.advance();
      Words weights[Vectors];
      unrolled<Vectors>([&](int v) { weights[v] = with_signs_flipped(load_words(b + v * kVectorBytes)); });
      unrolled<Rows>([&](int r) {
        const Words quad = IsSigned ? with_signs_flipped(splat_word(a[r] + k)) : splat_word(a[r] + k);
        unrolled<Vectors>([&](int v) { sums[r][v] = add_quads(sums[r][v], quad, weights[v]); });
      });
    }
  }
  prefetcher = local;
  int32_t* out = product.out + row * kStripWidth + column;
  unrolled<Rows>([&](int r) {
    unrolled<Vectors>([&](int v) { hn::StoreU(sums[r][v], kWords, out + r * kStripWidth + v * kLanes); });
  });
}

template <int Vectors>
HWY_INLINE void multiply_direct_panel(const DirectByteProduct& product, int64_t column, Prefetcher& prefetcher) {
  for (int64_t row = 0; row < product.rows;) {
    const int64_t height = next_tile_height(product.rows - row);
    with_constant<kTileRows>(height, [&]<int Rows>() {
      (product.a.is_signed ? multiply_direct_tile<Rows, Vectors, true>
                           : multiply_direct_tile<Rows, Vectors, false>)(product, row, column, prefetcher);
    });
    row += height;
  }
}

}  // namespace

void multiply_bytes_directly([[maybe_unused]] const DirectByteProduct& product) {
  if constexpr (kHasDotProduct) {
    Prefetcher prefetcher(product.upcoming, kBytePanelWidth * kQuad, (product.rows + kTileRows - 1) / kTileRows);
    for (int64_t column = 0; column < product.columns; column += kBytePanelWidth) {
      with_constant<kBytePanelVectors>(
          whole_vectors(smaller(kBytePanelWidth, product.columns - column)) / kLanes,
          [&]<int Vectors>() { multiply_direct_panel<Vectors>(product, column, prefetcher); });
    }
  }
}

}  // namespace ortolan::ORTOLAN_TARGET
