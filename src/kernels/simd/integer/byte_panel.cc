// The register tile for rows that byte_rows.cc has prepared. Sums wrap around, so their order never matters.
#include "kernels/simd/integer/table.h"
#include "kernels/simd/tile.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

HWY_INLINE void add_to_stored(int32_t* sums, Words more) {
  hn::StoreU(hn::Add(more, load_words(sums)), kWords, sums);
}

/// One tile times one panel.
template <int Rows, int Vectors>
class ByteSums {
 public:
  HWY_INLINE ByteSums(const ByteTile& tile, const uint8_t* panel, Prefetcher& prefetcher)
      : tile_(tile), panel_(panel), prefetcher_(prefetcher) {
    unrolled<Rows>([&](int r) { rows_[r] = tile.differences + r * tile.stride; });
  }

  HWY_INLINE void compute(const int32_t* zero_points, const int32_t* column_sums, int32_t* out) {
    const auto stored = [=](int r, int v) { return out + r * kStripWidth + v * kLanes; };
    start(zero_points, column_sums);
    for (int64_t i = 0; i < tile_.range_count; ++i) add_range(tile_.ranges[i]);
    for_each_sum([&](int r, int v) { hn::StoreU(sums_[r][v], kWords, stored(r, v)); });
    if constexpr (kSumsInPairs) {
      for (const auto *group = tile_.quiet_groups, *end = group + tile_.quiet_count; group < end; ++group) {
        sum_quiet_group(*group);
        for_each_sum([&](int r, int v) { add_to_stored(stored(r, v), join_halves(sums_[r][v])); });
      }
    }
  }

 private:
  template <class Body>
  static HWY_INLINE void for_each_sum(const Body& body) {
    unrolled<Rows>([&](int r) { unrolled<Vectors>([&](int v) { body(r, v); }); });
  }

  /// With all that the zero points and the base contribute.
  HWY_INLINE void start(const int32_t* zero_points, const int32_t* column_sums) {
    unrolled<Vectors>([&](int v) {
      const Words of_column = hn::Mul(load_words(column_sums + v * kLanes), splat_word(&tile_.base_offset));
      const Words zeros = hn::Sub(load_words(zero_points + v * kLanes), hn::Set(kWords, kWeightOffset));
      unrolled<Rows>([&](int r) {
        const Words offset = hn::Add(of_column, splat_word(&tile_.row_offsets[r]));
        sums_[r][v] = hn::NegMulAdd(zeros, splat_word(&tile_.row_sums[r]), offset);
      });
    });
  }

  template <auto Add>
  HWY_INLINE void add_quad(int64_t k) {
    prefetcher_.advance();
    Words weights[Vectors];
    unrolled<Vectors>([&](int v) { weights[v] = load_words(panel_ + k * kBytePanelWidth + v * kVectorBytes); });
    unrolled<Rows>([&](int r) {
      const Words quad = splat_word(rows_[r] + k);
      unrolled<Vectors>([&](int v) { sums_[r][v] = Add(sums_[r][v], weights[v], quad); });
    });
  }

  HWY_INLINE void add_range(ByteTile::Range range) {
    for (int64_t k = range.first_k; k < range.last_k; k += kQuad) add_quad<add_small_quads>(k);
  }

  HWY_INLINE void sum_quiet_group(const ByteTile::QuietGroup& group) {
    for_each_sum([&](int r, int v) { sums_[r][v] = splat_word(&group.starts[r]); });
    const int64_t k = group.k;
    unrolled<kGroupDepth / kQuad>([&](int i) { add_quad<add_pairs>(k + i * kQuad); });
  }

  Words sums_[Rows][Vectors];
  const int8_t* rows_[Rows];
  const ByteTile& tile_;
  const uint8_t* panel_;
  Prefetcher& prefetcher_;
};

template <int Rows, int Vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_panels(const ByteProduct& product, const ByteTile& tile, int64_t first,
                                              int64_t last, int32_t* out, Prefetcher& prefetcher) {
  Prefetcher local = prefetcher;
  for (int64_t column = first; column < last; column += kBytePanelWidth) {
    ByteSums<Rows, Vectors>(tile, product.panels + column * tile.stride, local)
        .compute(product.zero_points + column, product.column_sums + column, out + column);
  }
  prefetcher = local;
}

template <int Panels>
HWY_NOINLINE HWY_FLATTEN void add_loud_pairs(const uint8_t* panels, const ByteTile& tile, int32_t* out) {
  // These pick the first or the second pair of each quad, as int16s.
  const Words quads = hn::Mul(hn::And(hn::Iota(kWords, 0), hn::Set(kWords, 3)), hn::Set(kWords, 0x40004));
  const Words picks[] = {hn::Add(quads, hn::Set(kWords, static_cast<int32_t>(0x80018000))),
                         hn::Add(quads, hn::Set(kWords, static_cast<int32_t>(0x80038002)))};
  const int64_t panel_bytes = tile.stride * kBytePanelWidth;
  for (const auto *pair = tile.loud_pairs, *end = pair + tile.loud_count; pair < end; ++pair) {
    const Words pick = picks[pair->k % kQuad / 2];
    const Words differences = splat_word(pair->differences);
    const uint8_t* weights = panels + pair->k / kQuad * kQuad * kBytePanelWidth;
    int32_t* sums = out + pair->row * kStripWidth;
    unrolled<Panels>([&](int panel) {
      unrolled<kBytePanelVectors>([&](int v) {
        const Words picked =
            hn::TableLookupBytesOr0(load_words(weights + panel * panel_bytes + v * kVectorBytes), pick);
        add_to_stored(sums + panel * kBytePanelWidth + v * kLanes, multiply_halves(picked, differences));
      });
    });
  }
}

}  // namespace

void multiply_bytes(const ByteProduct& product) {
  const int64_t panel_count = (product.columns + kBytePanelWidth - 1) / kBytePanelWidth;
  const int64_t last_vectors = whole_vectors(product.columns) / kLanes % kBytePanelVectors;
  const int64_t full_columns = (panel_count - (last_vectors > 0 ? 1 : 0)) * kBytePanelWidth;
  Prefetcher prefetcher(product.upcoming, kBytePanelWidth * kQuad - 1, product.tile_count);

  int32_t* out = product.out;
  for (const ByteTile *tile = product.tiles, *end = tile + product.tile_count; tile < end; ++tile) {
    with_constant<kByteTileRows>(tile->rows, [&]<int Rows>() {
      multiply_panels<Rows, kBytePanelVectors>(product, *tile, 0, full_columns, out, prefetcher);
      with_constant<kBytePanelVectors - 1>(last_vectors, [&]<int Vectors>() {
        multiply_panels<Rows, Vectors>(product, *tile, full_columns, product.columns, out, prefetcher);
      });
    });
    if constexpr (kSumsInPairs) {
      with_constant<kStripWidth / kBytePanelWidth>(
          panel_count, [&]<int Panels>() { add_loud_pairs<Panels>(product.panels, *tile, out); });
    }
    out += tile->rows * kStripWidth;
  }
}

}  // namespace ortolan::ORTOLAN_TARGET
