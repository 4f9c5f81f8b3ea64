// Products by Winograd's inner-product identity, a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1.
//
// The last two terms belong to a row or a column, and are summed apart. So a pair of k costs two additions and one
// multiply-add, and a processor with separate adders does a third k plainly in the same cycle. In each group of 16 k,
// the first 8 are pairs. The identity is accurate only if a and b are alike in size, so both are scaled.
// Its rounding is relative to a whole row of A, so a tile is multiplied plainly if a few elements dominate a row or a
// column.
#include "kernels/simd/staged/staging.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr int kPairs = 4;
constexpr float kFewestThatMatter = 4;

// Rows are scaled to this. Weights are scaled to a mean size of 1, and so are a little smaller: the rounding of their
// own products is the same in every row, and does not average out.
constexpr float kMeanSquare = 3;

/// What a tile's header holds for each row.
struct Header {
  float offsets[kLanes];
  float factors[kLanes];
  bool is_plain;
};

static_assert(sizeof(Header) <= kStagedHeaderFloats * sizeof(float));

struct RowSums {
  HWY_INLINE void add(Vec x, hn::Mask<Tag> first_of_pairs) {
    squares = hn::MulAdd(x, x, squares);
    pairs = hn::MaskedMulAddOr(pairs, first_of_pairs, x, hn::Reverse2(kTag, x), pairs);
  }

  Vec squares = hn::Zero(kTag);
  Vec pairs = hn::Zero(kTag);
};

/// A last group that is not whole has no pairs.
HWY_INLINE hn::Mask<Tag> first_of_pairs(int64_t k, int64_t depth) {
  constexpr uint64_t kEvenLanes = 0x5555 >> (kLanes - 2 * kPairs);
  return hn::Mask<Tag>{static_cast<__mmask16>(k + kLanes <= depth ? kEvenLanes : 0)};
}

/// For a row whose squares cannot be summed: brings its largest element to 1, and returns what that was.
HWY_NOINLINE float normalize_extreme_row(float* row, int64_t depth, float& squares, float& pairs) {
  Vec sizes = hn::Zero(kTag);
  for (int64_t k = 0; k < depth; k += kLanes) sizes = maximum(sizes, hn::Abs(Whole::load(row + k * kStagedRows)));
  const float largest = hn::AllTrue(kTag, hn::IsFinite(sizes)) ? hn::ReduceMax(kTag, sizes) : kInfinity;
  squares = 1;
  pairs = 0;
  if (largest == 0 || largest == kInfinity) return largest;

  RowSums sums;
  for (int64_t k = 0; k < depth; k += kLanes) {
    const Vec x = hn::Div(Whole::load(row + k * kStagedRows), splat(largest));
    Whole::store(x, row + k * kStagedRows);
    sums.add(x, first_of_pairs(k, depth));
  }
  squares = hn::ReduceSum(kTag, sums.squares);
  pairs = hn::ReduceSum(kTag, sums.pairs);
  return largest;
}

/// Turns the sums of each row into its header, and returns the scales that the rows still need.
HWY_INLINE Vec fill_header(Vec squares, Vec pairs, int64_t depth, float* tile) {
  auto& header = *reinterpret_cast<Header*>(tile);
  header.is_plain = false;
  Vec divisors = splat(1);
  const auto is_usual = hn::And(hn::Gt(squares, splat(0x1p-80f)), hn::Lt(squares, splat(0x1p80f)));
  if (!hn::AllTrue(kTag, is_usual)) {
    HWY_ALIGN float lanes[3][kLanes];
    Whole::store(squares, lanes[0]);
    Whole::store(pairs, lanes[1]);
    Whole::store(divisors, lanes[2]);
    for (int r = 0; r < kStagedRows; ++r) {
      if ((is_usual.raw >> r & 1) != 0) continue;
      lanes[2][r] = normalize_extreme_row(tile + kStagedHeaderFloats + r * kLanes, depth, lanes[0][r], lanes[1][r]);
      if (lanes[2][r] != kInfinity) continue;
      lanes[2][r] = 1;
      header.is_plain = true;  // The identity would turn an infinity into NaN.
    }
    squares = Whole::load(lanes[0]);
    pairs = Whole::load(lanes[1]);
    divisors = Whole::load(lanes[2]);
  }
  const Vec inverses = hn::Sqrt(hn::Mul(squares, splat(1 / (kMeanSquare * static_cast<float>(depth)))));
  const Vec scales = hn::Div(splat(1), inverses);
  Whole::store(hn::Mul(hn::Mul(pairs, scales), hn::Mul(scales, splat(-0.5f))), header.offsets);
  Whole::store(hn::Mul(inverses, divisors), header.factors);
  return scales;
}

/// Lane r is the sum of `vector(r)`; the lanes after the tile's rows repeat others.
template <int First = 0, int Step = 1, class VectorOf>
HWY_INLINE Vec sums_across_lanes(const VectorOf& vector) {
  if constexpr (Step == kLanes) {
    return vector(First < kStagedRows ? First : 0);
  } else {
    constexpr int kHalf = kLanes / 2 / Step;
    const Vec low = sums_across_lanes<First, 2 * Step>(vector);
    const Vec high = First + kHalf < kStagedRows ? sums_across_lanes<First + kHalf, 2 * Step>(vector) : low;
    return hn::Add(hn::ConcatEven(kTag, high, low), hn::ConcatOdd(kTag, high, low));
  }
}

/// Returns the sum of each row's sizes afterwards.
HWY_INLINE Vec scale_rows(Vec scales, int64_t depth, float* groups) {
  HWY_ALIGN float lanes[kLanes];
  Whole::store(scales, lanes);
  Vec row_scales[kStagedRows];
  Vec sizes[kStagedRows];
  unrolled<kStagedRows>([&](int r) {
    row_scales[r] = splat(lanes[r]);
    sizes[r] = hn::Zero(kTag);
  });
  for (float* group = groups; group < groups + depth * kStagedRows; group += kGroupFloats) {
    unrolled<kStagedRows>([&](int r) {
      const Vec x = hn::Mul(Whole::load(group + r * kLanes), row_scales[r]);
      Whole::store(x, group + r * kLanes);
      sizes[r] = hn::Add(sizes[r], hn::Abs(x));
    });
  }
  return sums_across_lanes([&](int r) { return sizes[r]; });
}

HWY_FLATTEN void stage(const StagedRows& arguments) {
  const StagedRows job = arguments;
  float* tile = job.tiles;
  for (int64_t row = 0; row < job.rows; row += kStagedRows, tile += job.tile_stride) {
    float* groups = tile + kStagedHeaderFloats;
    RowSums sums[kStagedRows];
    for_each_line(job, row, [&](int64_t k, const auto& load) {
      const Vec k_scales = Whole::load(job.k_scales + job.first_k + k);
      const auto firsts = first_of_pairs(k, job.depth);
      unrolled<kStagedRows>([&](int r) {
        const Vec x = hn::Mul(load(r), k_scales);
        sums[r].add(x, firsts);
        Whole::store(x, groups + k * kStagedRows + r * kLanes);
      });
    });

    const Vec squares = sums_across_lanes([&](int r) { return sums[r].squares; });
    const Vec pairs = sums_across_lanes([&](int r) { return sums[r].pairs; });
    const Vec sizes = scale_rows(fill_header(squares, pairs, job.depth, tile), job.depth, groups);

    // The square of a row's sum of sizes, over its sum of squares, is how many of its elements matter.
    const auto depth = static_cast<float>(job.depth);
    const Vec limit = splat(__builtin_fmaxf(kFewestThatMatter, depth / 32) * kMeanSquare * depth);
    const auto is_dominated = hn::And(hn::Lt(hn::Mul(sizes, sizes), limit), hn::Gt(sizes, splat(0)));
    reinterpret_cast<Header*>(tile)->is_plain |= !hn::AllFalse(kTag, is_dominated);
  }
}

template <int Rows, int Vectors>
class PairedTile {
 public:
  static HWY_NOINLINE HWY_FLATTEN void compute(const StagedProduct& product, const float* tile, int64_t row,
                                               Prefetcher& prefetcher) {
    const auto& header = *reinterpret_cast<const Header*>(tile);
    PairedTile self(tile, product.panel);
    Prefetcher local = prefetcher;
    if (header.is_plain || product.is_plain) {
      self.sums_.clear();
      for (int64_t groups = product.depth / kLanes; groups > 0; --groups) self.add_plain_group(local);
    } else {
      // Half of what must be taken away goes first, and half last, which keeps the sums on the way smallest.
      const auto half = [&](int r, int64_t column) {
        return hn::Add(splat(header.offsets[r]), Whole::load(product.column_offsets + column));
      };
      self.sums_.for_each([&](Vec& sum, int r, int64_t column) { sum = half(r, column); });
      for (int64_t groups = product.depth / kLanes; groups > 0; --groups) self.add_group(local);
      asm volatile("" ::: "memory");  // Or the halves are kept from the start, on the stack.
      self.sums_.for_each([&](Vec& sum, int r, int64_t column) { sum = hn::Add(sum, half(r, column)); });
    }
    prefetcher = local;
    for (int64_t k = 0; k < product.depth % kLanes; ++k) self.add_plainly(k);
    self.store(product, header.factors, row);
  }

 private:
  HWY_INLINE PairedTile(const float* tile, const float* panel) : a_(tile + kStagedHeaderFloats), b_(panel) {}

  HWY_INLINE void store(const StagedProduct& product, const float* row_factors, int64_t row) {
    // Either factor alone could make a sum overflow.
    sums_.for_each([&](Vec& sum, int r, int64_t column) {
      sum = hn::Mul(sum, hn::Mul(splat(row_factors[r]), Whole::load(product.column_factors + column)));
    });
    store_sums(sums_, product, row);
  }

  HWY_INLINE Vec a_at(int r, int64_t k) const { return splat(a_[r * kLanes + k]); }
  HWY_INLINE Vec b_at(int64_t k, int v) const { return hn::Load(kTag, b_ + (k * Vectors + v) * kLanes); }

  HWY_INLINE void next_group() {
    a_ += kGroupFloats;
    b_ += kLanes * Vectors * kLanes;
  }

  HWY_INLINE void add_group(Prefetcher& prefetcher) {
#pragma GCC unroll 1
    for (int64_t pair = 0; pair < kPairs; ++pair) {
      unrolled<Vectors>([&](int) { prefetcher.advance(); });
      add_three(2 * pair, 2 * kPairs + pair);
      add_plainly(3 * kPairs + pair);
    }
    next_group();
  }

  HWY_INLINE void add_plain_group(Prefetcher& prefetcher) {
#pragma GCC unroll 1
    for (int64_t k = 0; k < kLanes; k += kLanes / kPairs) {
      unrolled<Vectors>([&](int) { prefetcher.advance(); });
      unrolled<kLanes / kPairs>([&](int step) { add_plainly(k + step); });
    }
    next_group();
  }

  HWY_INLINE void add_three(int64_t pair, int64_t single) {
    Vec b[3][Vectors];
    unrolled<Vectors>([&](int v) {
      b[0][v] = b_at(pair, v);
      b[1][v] = b_at(pair + 1, v);
      b[2][v] = b_at(single, v);
    });
    unrolled<Rows>([&](int r) {
      const Vec a[3] = {a_at(r, pair), a_at(r, pair + 1), a_at(r, single)};
      unrolled<Vectors>([&](int v) {
        Vec& sum = sums_.at[r][v];
        sum = multiply_add(hn::Add(a[0], b[1][v]), hn::Add(a[1], b[0][v]), multiply_add(a[2], b[2][v], sum));
      });
    });
  }

  HWY_INLINE void add_plainly(int64_t k) {
    Vec b[Vectors];
    unrolled<Vectors>([&](int v) { b[v] = b_at(k, v); });
    unrolled<Rows>([&](int r) {
      const Vec a = a_at(r, k);
      unrolled<Vectors>([&](int v) { sums_.at[r][v] = multiply_add(a, b[v], sums_.at[r][v]); });
    });
  }

  TileSums<Rows, Vectors> sums_;
  const float* a_;
  const float* b_;
};

void multiply(const StagedProduct& product) {
  constexpr int64_t kBytesPerPrefetch = kLanes * kCacheLine / kPairs;
  Prefetcher prefetcher(product.upcoming, kBytesPerPrefetch, tile_count(product));
  for_each_tile(product, [&]<int Rows, int Vectors>(const float* tile, int64_t row) {
    PairedTile<Rows, Vectors>::compute(product, tile, row, prefetcher);
  });
}

/// The mean size of each column's weights, with each row multiplied by `row_factor(k)`.
template <class RowFactor>
HWY_INLINE Vec column_sizes(const RawPanel& panel, int64_t column, const RowFactor& row_factor) {
  constexpr int kChains = 4;
  Vec sums[kChains] = {splat(0), splat(0), splat(0), splat(0)};
  const auto add = [&](Vec& sum, int64_t k) {
    sum = hn::Add(sum, hn::Abs(hn::Mul(Whole::load(panel.data + k * panel.width + column), row_factor(k))));
  };
  int64_t k = 0;
  for (; k + kChains <= panel.depth; k += kChains) unrolled<kChains>([&](int i) { add(sums[i], k + i); });
  for (; k < panel.depth; ++k) add(sums[0], k);
  const Vec total = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
  return hn::Div(total, splat(static_cast<float>(panel.depth)));
}

/// Columns smaller than this are not scaled up all the way. What they lose is below the normal numbers.
HWY_INLINE Vec limited(Vec column_sizes) {
  return maximum(column_sizes, splat(0x1p-110f));
}

HWY_FLATTEN void survey(const RawPanel& arguments, float* row_sizes) {
  const RawPanel panel = arguments;
  for (int64_t column = 0; column < panel.width; column += kLanes) {
    const Vec scales = hn::Div(splat(1), limited(column_sizes(panel, column, [](int64_t) { return splat(1); })));
    for (int64_t k = 0; k < panel.depth; ++k) {
      const Vec sizes = hn::Abs(Whole::load(panel.data + k * panel.width + column));
      Whole::store(hn::MulAdd(sizes, scales, Whole::load(row_sizes + k * kLanes)), row_sizes + k * kLanes);
    }
  }
}

/// Of the balanced weights of a vector of columns.
struct ColumnTally {
  HWY_INLINE void add(Vec weights) {
    constexpr float kNegligible = 0x1p-20f;
    counts = hn::MaskedAddOr(counts, hn::Gt(hn::Abs(weights), splat(kNegligible)), counts, splat(1));
    squares = hn::MulAdd(weights, weights, squares);
  }

  Vec counts = hn::Zero(kTag);
  Vec squares = hn::Zero(kTag);
};

HWY_FLATTEN Balance balance(const RawPanel& arguments, const float* inverse_k_scales, int64_t slice_depth,
                            float* factors, float* offsets, int64_t offset_stride) {
  const RawPanel panel = arguments;
  const auto row_factor = [&](int64_t k) { return splat(inverse_k_scales[k]); };
  Balance outcome{0, false};
  for (int64_t column = 0; column < panel.width; column += kLanes) {
    const Vec sizes = column_sizes(panel, column, row_factor);
    const Vec scales = hn::Div(splat(1), limited(sizes));
    Whole::store(hn::IfThenZeroElse(hn::Eq(sizes, splat(0)), limited(sizes)), factors + column);

    ColumnTally tallies[2];
    const auto rescale = [&](int64_t k, ColumnTally& tally) {
      float* weights = panel.data + k * panel.width + column;
      const Vec scaled = hn::Mul(hn::Mul(Whole::load(weights), row_factor(k)), scales);
      Whole::store(scaled, weights);
      tally.add(scaled);
      return scaled;
    };
    for (int64_t first = 0; first < panel.depth; first += slice_depth) {
      const int64_t last = smaller(first + slice_depth, panel.depth);
      Vec offset = splat(0);
      int64_t k = first;
      for (; k + kLanes <= last; k += kLanes) {
        Vec products = splat(0);
        unrolled<kLanes / 2>([&](int pair) {
          const Vec even = rescale(k + 2 * pair, tallies[0]);
          const Vec odd = rescale(k + 2 * pair + 1, tallies[1]);
          if (pair < kPairs) products = hn::MulAdd(even, odd, products);
        });
        offset = hn::NegMulAdd(products, splat(0.5f), offset);
      }
      for (; k < last; ++k) rescale(k, tallies[0]);
      Whole::store(offset, offsets + first / slice_depth * offset_stride + column);
    }
    constexpr float kLargestMeanSquare = 6;
    outcome.weights_that_matter +=
        static_cast<int64_t>(hn::ReduceSum(kTag, hn::Add(tallies[0].counts, tallies[1].counts)));
    outcome.has_dominated_column |= hn::ReduceMax(kTag, hn::Add(tallies[0].squares, tallies[1].squares)) >
                                    kLargestMeanSquare * static_cast<float>(panel.depth);
  }
  return outcome;
}

}  // namespace

extern constinit const PairedKernels kPairedKernels{{stage, multiply}, survey, balance};

}  // namespace ortolan::ORTOLAN_TARGET
