// The register tile under every matrix product and convolution.
//
// A is read where it lies, one element broadcast at a time, so it is never packed. Every sum runs over k in order,
// which makes results independent of how the work was cut.
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

/// Spreads the prefetch of the next panel over this one's tiles, since weights usually come from far away.
struct Prefetcher {
  const char* address;
  int64_t step;

  HWY_INLINE void advance() {
    __builtin_prefetch(address, 0, 2);
    address += step;
  }
};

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
    tile.end(product, row);
  }

  static constexpr int kStepsPerPrefetch = 4;

 private:
  /// Calls `body(sum, row, column, access)` on the whole tile.
  template <class Body>
  HWY_INLINE void for_each_sum(int64_t columns, const Body& body) {
    constexpr int kLast = Vectors - 1;
    unrolled<Rows>([&](int r) { unrolled<kLast>([&](int v) { body(sums_[r][v], r, v * kLanes, Whole{}); }); });
    if (columns == Vectors * kLanes) {
      unrolled<Rows>([&](int r) { body(sums_[r][kLast], r, kLast * kLanes, Whole{}); });
    } else {
      const Partial partial{static_cast<size_t>(columns - kLast * kLanes)};
      unrolled<Rows>([&](int r) { body(sums_[r][kLast], r, kLast * kLanes, partial); });
    }
  }

  HWY_INLINE void begin(const PanelProduct& product, int64_t row) {
    const Block& out = product.out;
    if (product.accumulates) {
      for_each_sum(out.columns, [&](Vec& sum, int r, int64_t column, auto access) {
        sum = access.load(out.data + (row + r) * out.row_stride + column);
      });
    } else {
      for_each_sum(Vectors * kLanes, [](Vec& sum, int, int64_t, auto) { sum = hn::Zero(kTag); });
    }
  }

  HWY_INLINE void accumulate(const float* const* a, int64_t k, int64_t last, const float*& b, Prefetcher& prefetcher) {
    const auto step = [&](int ahead) {
      Vec b_row[Vectors];
      unrolled<Vectors>([&](int v) { b_row[v] = hn::Load(kTag, b + v * kLanes); });
      unrolled<Rows>([&](int r) {
        const Vec a_value = splat(a[r][k + ahead]);
        unrolled<Vectors>([&](int v) { sums_[r][v] = multiply_add(a_value, b_row[v], sums_[r][v]); });
      });
      b += Vectors * kLanes;
    };
    for (; k + kStepsPerPrefetch <= last; k += kStepsPerPrefetch) {
      prefetcher.advance();
      unrolled<kStepsPerPrefetch>(step);
    }
    for (; k < last; ++k) step(0);
  }

  HWY_INLINE void end(const PanelProduct& product, int64_t row) {
    const Block out = product.out;
    apply(product.finish, out, row);
    for_each_sum(out.columns, [&](Vec& sum, int r, int64_t column, auto access) {
      access.store(sum, out.data + (row + r) * out.row_stride + column);
    });
  }

  HWY_INLINE void apply(const Finish& finish, const Block& out, int64_t row) {
    for (int i = 0; i < finish.addend_count; ++i) {
      const Operand addend = finish.addends[i];
      for_each_sum(out.columns, [&](Vec& sum, int r, int64_t column, auto access) {
        sum = hn::Add(sum, access.load(addend.data + (row + r) * addend.row_stride + column));
      });
    }
    if (finish.clamps) {
      const Vec low = splat(finish.low);
      const Vec high = splat(finish.high);
      for_each_sum(Vectors * kLanes, [&](Vec& sum, int, int64_t, auto) { sum = clamp(sum, low, high); });
    }
  }

  Vec sums_[Rows][Vectors];
};

template <int Vectors, int Rows = kTileRows>
HWY_INLINE void compute_tile(int64_t rows, const PanelProduct& product, int64_t row, Prefetcher& prefetcher) {
  if (rows == Rows) {
    Tile<Rows, Vectors>::compute(product, row, prefetcher);
  } else if constexpr (Rows > 1) {
    compute_tile<Vectors, Rows - 1>(rows, product, row, prefetcher);
  }
}

template <int Vectors>
void multiply_panel_of(const PanelProduct& product) {
  if constexpr (Vectors > 1) {
    if (product.out.columns <= (Vectors - 1) * kLanes) return multiply_panel_of<Vectors - 1>(product);
  }
  constexpr int64_t kCacheLine = 64;
  constexpr int64_t kBytesPerPrefetch = Tile<1, Vectors>::kStepsPerPrefetch * Vectors * kLanes * sizeof(float);
  const int64_t rows = product.out.rows;
  const int64_t tiles = (rows + kTileRows - 1) / kTileRows;
  const int64_t step = smaller(kCacheLine, static_cast<int32_t>(kBytesPerPrefetch) / static_cast<int32_t>(tiles) + 1);
  Prefetcher prefetcher{reinterpret_cast<const char*>(product.upcoming), step};

  for (int64_t row = 0; row < rows;) {
    // A tile of one or two rows has too few sums to hide the latency of an FMA, so the last two tiles share.
    const int64_t left = rows - row;
    const int64_t height = left > kTileRows + 3 ? kTileRows : left > kTileRows ? left / 2 : left;
    compute_tile<Vectors>(height, product, row, prefetcher);
    row += height;
  }
}

}  // namespace

void multiply_panel(const PanelProduct& product) {
  multiply_panel_of<kPanelVectors>(product);
}

}  // namespace ortolan::ORTOLAN_TARGET
