// Products with weights that are quantised block by block. Each run of k is summed in integers, and then scaled.
#include "kernels/simd/integer/table.h"
#include "kernels/simd/reducers.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr float kLargestLevel = 127;

template <int Vectors>
HWY_INLINE void scale_run(Vec (&values)[Vectors], int parts, int64_t run, const ScaledRows& out) {
  // Keeps the scales of all the parts, and their inverses, among the normal numbers.
  constexpr float kSmallestRange = 1e-30f;
  const hn::Rebind<int8_t, Tag> bytes;
  Vec largest = splat(kSmallestRange);
  unrolled<Vectors>([&](int v) { largest = maximum(largest, hn::Abs(values[v])); });
  float scale = ExtremeReducer<true>::across_lanes(largest) / kLargestLevel;

  for (int part = 0; part < parts; ++part, run += out.runs_per_row, scale /= 2 * kLargestLevel) {
    const Vec inverse = splat(1 / scale);
    Vec total = splat(0);
    unrolled<Vectors>([&](int v) {
      const Vec level = hn::Round(clamp(hn::Mul(values[v], inverse), splat(-kLargestLevel), splat(kLargestLevel)));
      int8_t* to = out.levels + (run * Vectors + v) * kLanes;
      hn::StoreU(hn::DemoteTo(bytes, hn::ConvertInRangeTo(kWords, level)), bytes, to);
      total = hn::Add(total, level);
      values[v] = hn::NegMulAdd(level, splat(scale), values[v]);
    });
    out.runs[run] = {scale, scale * hn::ReduceSum(kTag, total)};
  }
}

template <int Vectors>
HWY_INLINE void scale_runs(const float* x, int64_t length, int parts, const ScaledRows out) {
  for (int64_t run = 0; run < out.runs_per_row; ++run) {
    Vec values[Vectors];
    unrolled<Vectors>([&](int v) {
      const int64_t k = (run * Vectors + v) * kLanes;
      values[v] = splat(0);
      for_each_vector(k, smaller(length, k + kLanes), [&](int64_t, auto access) { values[v] = access.load(x + k); });
    });
    scale_run(values, parts, run, out);
  }
}

/// The weights of one quad of k, from the word that holds several.
template <int Bits>
HWY_INLINE Words field_of(const uint8_t* levels, int field) {
  return hn::And(hn::ShiftRightSame(load_words(levels), field * Bits),
                 hn::BitCast(kWords, hn::Set(kBytes, (1 << Bits) - 1)));
}

template <int Bits>
HWY_INLINE Vec zero_points_at(const BlockPanel& panel, int64_t index) {
  if (panel.whole_zero_points != nullptr) {
    const auto bytes = hn::LoadU(hn::Rebind<uint8_t, Tag>(), panel.whole_zero_points + index);
    return hn::ConvertTo(kTag, hn::PromoteTo(kWords, bytes));
  }
  return panel.real_zero_points != nullptr ? Whole::load(panel.real_zero_points + index) : splat(1 << (Bits - 1));
}

template <int Bits, int RunLength, int Rows>
class BlockTile {
 public:
  static HWY_NOINLINE HWY_FLATTEN void compute(const BlockProduct& product, int64_t row) {
    const ScaledRows a = product.a;
    const int64_t stride = a.runs_per_row * a.run_length;
    const int8_t* activations = a.levels + row * stride;
    const uint8_t* levels = product.b.levels;
    BlockTile tile;
    for_each_sum([&](int r, int v) { tile.totals_[r][v] = splat(0); });
    for (int64_t run = 0, block = 0; run < a.runs_per_row; ++block) {
      for (const int64_t last = run + product.b.block_size / RunLength; run < last; ++run) {
        for_each_sum([&](int r, int v) { tile.sums_[r][v] = hn::Zero(kWords); });
        unrolled<RunLength / (kFields * kQuad)>([&](int) {
          tile.add_words(levels, activations, stride);
          levels += kVectors * kVectorBytes;
          activations += kFields * kQuad;
        });
        tile.scale(product, block, a.runs + row * a.runs_per_row + run);
      }
    }
    tile.store(product.out, row);
  }

 private:
  static constexpr int kVectors = kBlockPanelVectors;
  static constexpr int kFields = 8 / Bits;

  // 16 products of a nibble and a byte fit in 16 bits.
  static constexpr bool kSumsInHalves = kSumsInPairs && Bits < 8;

  template <class Body>
  static HWY_INLINE void for_each_sum(const Body& body) {
    unrolled<Rows>([&](int r) { unrolled<kVectors>([&](int v) { body(r, v); }); });
  }

  HWY_INLINE void add_words(const uint8_t* levels, const int8_t* activations, int64_t stride) {
    // Decoding reads each weight once, from memory, and the hardware's prefetcher starts anew on every page.
    constexpr int64_t kPrefetchDistance = 2048;
    for (int64_t line = 0; line < kVectors * kVectorBytes; line += kCacheLine)
      __builtin_prefetch(levels + kPrefetchDistance + line);

    unrolled<kFields>([&](int field) {
      Words weights[kVectors];
      unrolled<kVectors>([&](int v) {
        weights[v] = field_of<Bits>(levels + v * kVectorBytes, field);
        // Levels that are signed bytes as they are get the offset added, so as not to lose precision by it.
        if constexpr (Bits < 8) weights[v] = hn::Xor(weights[v], hn::BitCast(kWords, hn::Set(kBytes, kWeightOffset)));
      });
      unrolled<Rows>([&](int r) {
        const Words quad = splat_word(activations + r * stride + field * kQuad);
        unrolled<kVectors>([&](int v) {
          sums_[r][v] =
              kSumsInHalves ? add_pairs(sums_[r][v], weights[v], quad) : add_quads(sums_[r][v], weights[v], quad);
        });
      });
    });
  }

  HWY_INLINE void scale(const BlockProduct& product, int64_t block, const ScaledRows::Run* runs) {
    constexpr int64_t kPrefetchDistance = 128;
    unrolled<kVectors>([&](int v) {
      const int64_t index = (block * kVectors + v) * kLanes;
      __builtin_prefetch(product.b.scales + index + kPrefetchDistance);
      const Vec scales = Whole::load(product.b.scales + index);
      const Vec zeros = hn::Sub(zero_points_at<Bits>(product.b, index), splat(Bits < 8 ? 0 : kWeightOffset));
      unrolled<Rows>([&](int r) {
        const ScaledRows::Run& run = runs[r * product.a.runs_per_row];
        const Vec sum = hn::ConvertTo(kTag, kSumsInHalves ? join_halves(sums_[r][v]) : sums_[r][v]);
        const Vec centred = hn::NegMulAdd(zeros, splat(run.total), hn::Mul(sum, splat(run.scale)));
        totals_[r][v] = hn::MulAdd(centred, scales, totals_[r][v]);
      });
    });
  }

  HWY_INLINE void store(const Block& out, int64_t row) const {
    for_each_sum([&](int r, int v) {
      for_each_vector(v * kLanes, smaller(out.columns, (v + 1) * kLanes), [&](int64_t column, auto access) {
        access.store(totals_[r][v], out.data + (row + r) * out.row_stride + column);
      });
    });
  }

  Words sums_[Rows][kVectors];
  Vec totals_[Rows][kVectors];
};

template <int Bits, int RunLength>
void multiply_blocks_of(const BlockProduct& product) {
  for (int64_t row = 0; row < product.out.rows; row += kBlockTileRows) {
    with_constant<kBlockTileRows>(smaller(kBlockTileRows, product.out.rows - row),
                                  [&]<int Rows>() { BlockTile<Bits, RunLength, Rows>::compute(product, row); });
  }
}

template <int Bits>
HWY_NOINLINE HWY_FLATTEN void dequantize_blocks_of(const BlockPanel panel, const Block out) {
  constexpr int64_t kWidth = kBlockPanelVectors * kLanes;
  constexpr int kLevelsPerWord = 32 / Bits;
  for (int64_t column = 0; column < out.columns; column += kLanes) {
    const uint8_t* levels = panel.levels + column * kQuad;
    for (int64_t k = 0, block = column; k < out.rows; block += kWidth) {
      const Vec scales = Whole::load(panel.scales + block);
      const Vec zero_points = zero_points_at<Bits>(panel, block);
      for (const int64_t last = k + panel.block_size; k < last; k += kLevelsPerWord, levels += kWidth * kQuad) {
        unrolled<kLevelsPerWord>([&](int i) {
          const Words quads = field_of<Bits>(levels, i / kQuad);
          const Words level =
              hn::And(hn::ShiftRightSame(quads, static_cast<int>(i % kQuad) * 8), hn::Set(kWords, UINT8_MAX));
          Whole::store(hn::Mul(hn::Sub(hn::ConvertTo(kTag, level), zero_points), scales),
                       out.data + (k + i) * out.row_stride + column);
        });
      }
    }
  }
}

template <class Body>
HWY_INLINE void with_bits(int bits, const Body& body) {
  if (bits == 2) return body.template operator()<2>();
  bits == 4 ? body.template operator()<4>() : body.template operator()<8>();
}

}  // namespace

HWY_FLATTEN void scale_row(const float* x, int64_t length, int parts, const ScaledRows& out) {
  if (out.run_length == kGroupDepth) return scale_runs<kGroupDepth / kLanes>(x, length, parts, out);
  scale_runs<kGroupDepth / 2 / kLanes>(x, length, parts, out);
}

void multiply_blocks(const BlockProduct& product) {
  with_bits(product.b.bits, [&]<int Bits>() {
    if (product.a.run_length == kGroupDepth) return multiply_blocks_of<Bits, kGroupDepth>(product);
    multiply_blocks_of<Bits, kGroupDepth / 2>(product);
  });
}

void dequantize_blocks(const BlockPanel& panel, const Block& out) {
  with_bits(panel.bits, [&]<int Bits>() { dequantize_blocks_of<Bits>(panel, out); });
}

}  // namespace ortolan::ORTOLAN_TARGET
