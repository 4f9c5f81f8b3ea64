// Products of operands rounded to bfloat16, summed in float32. A word holds two consecutive k.
//
// The two instructions are spelled out, so that this file needs no build of its own for the processors that have them.
#include "kernels/simd/staged/staging.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr hn::Half<Tag> kHalfTag;

HWY_INLINE hn::Vec<decltype(kHalfTag)> to_words(Vec x) {
  auto words = hn::Undefined(kHalfTag);
  asm("vcvtneps2bf16 %1, %0" : "=v"(words.raw) : "v"(x.raw));
  return words;
}

HWY_INLINE Vec add_word_products(Vec a, Vec b, Vec sum) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
}

HWY_FLATTEN void stage_words(const StagedRows& arguments) {
  const StagedRows job = arguments;
  float* groups = job.tiles + kStagedHeaderFloats;
  for (int64_t row = 0; row < job.rows; row += kStagedRows, groups += job.tile_stride) {
    for_each_line(job, row, [&](int64_t k, const auto& load) {
      float* to = groups + k / (2 * kLanes) * kGroupFloats + k / 2 % kLanes;
      unrolled<kStagedRows>([&](int r) { hn::Store(to_words(load(r)), kHalfTag, to + r * kLanes); });
    });
  }
}

template <int Rows, int Vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const StagedProduct& product, const float* tile, int64_t row,
                                            Prefetcher& prefetcher) {
  TileSums<Rows, Vectors> sums;
  sums.clear();
  Prefetcher local = prefetcher;
  const float* b = product.panel;
  const float* group = tile + kStagedHeaderFloats;
  for (int64_t left = (product.depth + 1) / 2; left > 0; left -= kLanes, group += kGroupFloats) {
    for (const float *a = group, *end = a + smaller(left, kLanes); a < end; ++a, b += Vectors * kLanes) {
      local.advance();
      Vec b_row[Vectors];
      unrolled<Vectors>([&](int v) { b_row[v] = hn::Load(kTag, b + v * kLanes); });
      unrolled<Rows>([&](int r) {
        const Vec word = splat(a[r * kLanes]);
        unrolled<Vectors>([&](int v) { sums.at[r][v] = add_word_products(word, b_row[v], sums.at[r][v]); });
      });
    }
  }
  prefetcher = local;
  store_sums(sums, product, row);
}

void multiply_words(const StagedProduct& product) {
  Prefetcher prefetcher(product.upcoming, kStagedPanelWidth * sizeof(float), tile_count(product));
  for_each_tile(product, [&]<int Rows, int Vectors>(const float* tile, int64_t row) {
    multiply_tile<Rows, Vectors>(product, tile, row, prefetcher);
  });
}

HWY_FLATTEN void round_panel(const RawPanel& arguments, float* out) {
  const RawPanel panel = arguments;
  const hn::RebindToUnsigned<Tag> words;
  for (int64_t k = 0; k < panel.depth; k += 2) {
    for (int64_t column = 0; column < panel.width; column += kLanes, out += kLanes) {
      const auto rounded = [&](int64_t row) {
        const Vec x = row < panel.depth ? Whole::load(panel.data + row * panel.width + column) : splat(0);
        return hn::PromoteTo(words, hn::BitCast(hn::Rebind<uint16_t, Tag>(), to_words(x)));
      };
      Whole::store(hn::BitCast(kTag, hn::Or(rounded(k), hn::ShiftLeft<16>(rounded(k + 1)))), out);
    }
  }
}

}  // namespace

extern constinit const BFloat16Kernels kBFloat16Kernels{{stage_words, multiply_words}, round_panel};

}  // namespace ortolan::ORTOLAN_TARGET
