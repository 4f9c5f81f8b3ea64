// The register tile under plain matrix products and direct convolution.
//
// A is read where it lies, one element broadcast at a time, so it is never packed. Every sum runs over k in order,
// which makes results independent of how the work was cut.
#include "kernels/simd/table.h"
#include "kernels/simd/tile.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

template <int Rows, int Vectors>
class Tile {
 public:
  static HWY_NOINLINE HWY_FLATTEN void compute(const PanelProduct& product, int64_t row, Prefetcher& prefetcher) {
    Tile tile;
    tile.begin(product, row);
    Prefetcher local = prefetcher;
    const float* b = product.panel;
    for (int64_t tap = 0; tap < product.taps.count; ++tap) {
      const float* a[Rows];
      if (product.taps.pixels == nullptr) {
        unrolled<Rows>([&](int r) { a[r] = product.a + (row + r) * product.a_stride; });
      } else {
        const float* const* pixels = product.taps.pixels + tap * product.taps.stride + row;
        unrolled<Rows>([&](int r) { a[r] = pixels[r]; });
      }
      tile.accumulate(a, product.taps.offset, product.taps.offset + product.depth, b, local);
    }
    prefetcher = local;
    tile.sums_.store(product.finish, product.out, row);
  }

  static constexpr int kStepsPerPrefetch = 4;

 private:
  HWY_INLINE void begin(const PanelProduct& product, int64_t row) {
    const Block& out = product.out;
    if (product.accumulates) {
      sums_.for_each_in(out.data + row * out.row_stride, out.row_stride, out.columns,
                        [](Vec& sum, const float* from, auto access) { sum = access.load(from); });
    } else {
      sums_.clear();
    }
  }

  HWY_INLINE void accumulate(const float* const* a, int64_t k, int64_t last, const float*& b, Prefetcher& prefetcher) {
    const auto step = [&](int ahead) {
      Vec b_row[Vectors];
      unrolled<Vectors>([&](int v) { b_row[v] = hn::Load(kTag, b + v * kLanes); });
      unrolled<Rows>([&](int r) {
        const Vec a_value = splat(a[r][k + ahead]);
        unrolled<Vectors>([&](int v) { sums_.at[r][v] = multiply_add(a_value, b_row[v], sums_.at[r][v]); });
      });
      b += Vectors * kLanes;
    };
    for (; k + kStepsPerPrefetch <= last; k += kStepsPerPrefetch) {
      prefetcher.advance();
      unrolled<kStepsPerPrefetch>(step);
    }
    for (; k < last; ++k) step(0);
  }

  TileSums<Rows, Vectors> sums_;
};

template <int Vectors>
void multiply_panel_of(const PanelProduct& product) {
  if constexpr (Vectors > 1) {
    if (product.out.columns <= (Vectors - 1) * kLanes) return multiply_panel_of<Vectors - 1>(product);
  }
  constexpr int64_t kBytesPerPrefetch = Tile<1, Vectors>::kStepsPerPrefetch * Vectors * kLanes * sizeof(float);
  const int64_t rows = product.out.rows;
  Prefetcher prefetcher(product.upcoming, kBytesPerPrefetch, (rows + kTileRows - 1) / kTileRows);

  for (int64_t row = 0; row < rows;) {
    const int64_t height = next_tile_height(rows - row);
    with_constant<kTileRows>(height, [&]<int Rows>() { Tile<Rows, Vectors>::compute(product, row, prefetcher); });
    row += height;
  }
}

}  // namespace

void multiply_panel(const PanelProduct& product) {
  multiply_panel_of<kPanelVectors>(product);
}

}  // namespace ortolan::ORTOLAN_TARGET
