// Depthwise convolution of bytes. Each lane is a channel, which takes two taps at a time as a pair of int16s.
#include "kernels/simd/integer/table.h"
#include "kernels/simd/levels.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

template <class T>
HWY_INLINE Words paired(Levels first, Levels second) {
  const hn::Rebind<T, decltype(kHalves)> both;
  const auto pairs = hn::InterleaveWholeLower(both, hn::ResizeBitCast(both, first), hn::ResizeBitCast(both, second));
  return hn::BitCast(kWords, hn::PromoteTo(kHalves, pairs));
}

template <class T, int Pixels, class Access>
HWY_INLINE void slide_bytes(const DepthwiseBytes& job, int64_t pixel, int64_t channel, Access access) {
  const TapsOf<uint8_t>& taps = job.taps;
  Words sums[Pixels];
  const Words start = hn::Mul(load_words(job.weight_sums + channel), hn::Set(kWords, -job.zero_point));
  unrolled<Pixels>([&](int p) { sums[p] = start; });
  for (int64_t tap = 0; tap < taps.count; tap += 2) {
    const Words weights = load_words(job.weights + tap * whole_vectors(job.out.columns) + 2 * channel);
    const uint8_t* const* first = taps.pixels + tap * taps.stride + pixel;
    const uint8_t* const* second = tap + 1 < taps.count ? first + taps.stride : first;  // Its weight is then 0.
    unrolled<Pixels>([&](int p) {
      const Words x = paired<T>(load_levels(first[p] + channel, access), load_levels(second[p] + channel, access));
      sums[p] = add_half_products(sums[p], x, weights);
    });
  }
  unrolled<Pixels>(
      [&](int p) { hn::StoreU(sums[p], kWords, job.out.data + (pixel + p) * job.out.row_stride + channel); });
}

template <class T>
HWY_NOINLINE HWY_FLATTEN void slide_bytes(const DepthwiseBytes job) {
  constexpr int kPixels = 4;
  for_each_vector(0, job.out.columns, [&](int64_t channel, auto access) {
    int64_t pixel = 0;
    for (; pixel + kPixels <= job.out.rows; pixel += kPixels) slide_bytes<T, kPixels>(job, pixel, channel, access);
    for (; pixel < job.out.rows; ++pixel) slide_bytes<T, 1>(job, pixel, channel, access);
  });
}

}  // namespace

void depthwise_bytes(const DepthwiseBytes& depthwise) {
  depthwise.is_signed ? slide_bytes<int8_t>(depthwise) : slide_bytes<uint8_t>(depthwise);
}

}  // namespace ortolan::ORTOLAN_TARGET
