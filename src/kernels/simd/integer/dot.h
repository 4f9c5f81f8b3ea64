// Dot products of bytes: in one instruction where the processor has it, and otherwise by way of 16-bit pairs.
#pragma once

#include "kernels/integer_kernels.h"
#include "kernels/simd/vector.h"

namespace ortolan::ORTOLAN_TARGET {

inline constexpr hn::RebindToSigned<Tag> kWords;
inline constexpr hn::Repartition<int16_t, Tag> kHalves;
inline constexpr hn::Repartition<uint8_t, Tag> kBytes;
inline constexpr hn::Repartition<int8_t, Tag> kSignedBytes;

/// Each lane is an int32, two int16s or four bytes, as the function that takes it says.
using Words = hn::Vec<decltype(kWords)>;

inline constexpr int64_t kVectorBytes = kLanes * kQuad;

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
inline constexpr bool kHasDotProduct = true;
#else
inline constexpr bool kHasDotProduct = false;
#endif

/// Whether the quickest way to multiply bytes gives sums of two products that saturate at 16 bits.
inline constexpr bool kSumsInPairs = HWY_ARCH_X86 && kLanes > 4 && !kHasDotProduct;

/// What add_quads() takes off each weight, since Arm multiplies only bytes of the same kind.
inline constexpr int kWeightOffset = HWY_ARCH_ARM ? 128 : 0;

HWY_INLINE Words load_words(const void* from) {
  return hn::BitCast(kWords, hn::LoadU(kBytes, static_cast<const uint8_t*>(from)));
}

HWY_INLINE Words splat_word(const void* from) {
  float word = 0;  // As a float, it is sure to be broadcast by the load itself.
  __builtin_memcpy(&word, from, sizeof word);
  return hn::BitCast(kWords, splat(word));
}

/// The products of int16s, added two by two.
HWY_INLINE Words multiply_halves(Words a, Words b) {
  return hn::WidenMulPairwiseAdd(kWords, hn::BitCast(kHalves, a), hn::BitCast(kHalves, b));
}

HWY_INLINE Words join_halves(Words halves) {
  return multiply_halves(halves, hn::BitCast(kWords, hn::Set(kHalves, 1)));
}

/// Keeps a sum in its register. Left to choose, GCC regroups the additions of a tile and then has to spill.
HWY_INLINE Words pinned(Words sums) {
#if HWY_ARCH_X86
  asm("" : "+v"(sums.raw));
#endif
  return sums;
}

HWY_INLINE Words add_half_products(Words sums, Words a, Words b) {
#if defined(__AVX512VNNI__)
  return pinned(Words{_mm512_dpwssd_epi32(sums.raw, a.raw, b.raw)});
#elif defined(__AVXVNNI__)
  return pinned(Words{_mm256_dpwssd_avx_epi32(sums.raw, a.raw, b.raw)});
#else
  return pinned(hn::Add(sums, multiply_halves(a, b)));
#endif
}

/// Two int16s for each quad, which may saturate.
HWY_INLINE Words pair_products(Words weights, Words activations) {
  return hn::BitCast(kWords, hn::SatWidenMulPairwiseAdd(kHalves, hn::BitCast(kBytes, weights),
                                                        hn::BitCast(kSignedBytes, activations)));
}

/// Adds to sums that are two int16s, and wrap around.
HWY_INLINE Words add_pairs(Words halves, Words weights, Words activations) {
  const auto products = hn::BitCast(kHalves, pair_products(weights, activations));
  return pinned(hn::BitCast(kWords, hn::Add(hn::BitCast(kHalves, halves), products)));
}

/// Exact for any bytes.
HWY_INLINE Words add_quads(Words sums, Words weights, Words activations) {
#if defined(__AVX512VNNI__)
  // Highway uses this only along with later extensions, which the first processors to have it lack.
  return pinned(Words{_mm512_dpbusd_epi32(sums.raw, weights.raw, activations.raw)});
#elif defined(__AVXVNNI__)
  return pinned(Words{_mm256_dpbusd_avx_epi32(sums.raw, weights.raw, activations.raw)});
#elif HWY_ARCH_ARM
  const auto lowered = hn::Xor(hn::BitCast(kSignedBytes, weights), hn::Set(kSignedBytes, INT8_MIN));
  return hn::SumOfMulQuadAccumulate(kWords, lowered, hn::BitCast(kSignedBytes, activations), sums);
#else
  return hn::SumOfMulQuadAccumulate(kWords, hn::BitCast(kBytes, weights), hn::BitCast(kSignedBytes, activations), sums);
#endif
}

/// Exact if each pair's products add up to an int16.
HWY_INLINE Words add_small_quads(Words sums, Words weights, Words activations) {
  if constexpr (!kSumsInPairs) return add_quads(sums, weights, activations);
  return pinned(hn::Add(sums, join_halves(pair_products(weights, activations))));
}

}  // namespace ortolan::ORTOLAN_TARGET
