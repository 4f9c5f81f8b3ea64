// Winograd's input and output transforms, applied down the columns of a tile and then along its rows.
#include "kernels/simd/table.h"
#include "kernels/winograd_points.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr int kIn = kWinogradIn;
constexpr int kOut = kWinogradOut;

HWY_INLINE Vec times_plus(double factor, Vec x, Vec addend) {
  return hn::MulAdd(splat(static_cast<float>(factor)), x, addend);
}

/// Six samples become their values at 0, near, -near, far, -far and infinity, given to `put(index, value)`.
template <class Get, class Put>
HWY_INLINE void to_points(const Get& get, const Put& put) {
  constexpr double kNear2 = kNearPoint * kNearPoint;
  constexpr double kFar2 = kFarPoint * kFarPoint;
  Vec d[kIn];
  unrolled<kIn>([&](int i) { d[i] = get(i); });
  const auto put_pair = [&](int index, double point, double other_squared) {
    const Vec other = splat(static_cast<float>(other_squared));
    const Vec even = hn::NegMulAdd(other, d[2], d[4]);
    const Vec odd = hn::NegMulAdd(other, d[1], d[3]);
    put(index, times_plus(point, odd, even));
    put(index + 1, hn::NegMulAdd(splat(static_cast<float>(point)), odd, even));
  };
  put(0, times_plus(-kNear2 - kFar2, d[2], hn::Add(d[0], d[4])));
  put_pair(1, kNearPoint, kFar2);
  put_pair(3, kFarPoint, kNear2);
  put(5, times_plus(-kNear2 - kFar2, d[3], hn::Add(d[1], d[5])));
}

/// The way back, from six products to four outputs.
template <class Get, class Put>
HWY_INLINE void from_points(const Get& get, const Put& put) {
  Vec m[kIn];
  unrolled<kIn>([&](int i) { m[i] = get(i); });
  const Vec near_even = hn::Add(m[1], m[2]);
  const Vec near_odd = hn::Sub(m[1], m[2]);
  const Vec far_even = hn::Add(m[3], m[4]);
  const Vec far_odd = hn::Sub(m[3], m[4]);
  const auto scaled = [](double factor, Vec x) { return hn::Mul(splat(static_cast<float>(factor)), x); };
  put(0, hn::Add(hn::Add(m[0], near_even), far_even));
  put(1, times_plus(kNearPoint, near_odd, scaled(kFarPoint, far_odd)));
  put(2, times_plus(kNearPoint * kNearPoint, near_even, scaled(kFarPoint * kFarPoint, far_even)));
  put(3, times_plus(kNearPoint * kNearPoint * kNearPoint, near_odd,
                    times_plus(kFarPoint * kFarPoint * kFarPoint, far_odd, m[5])));
}

}  // namespace

HWY_FLATTEN void winograd_input(const Taps& taps, int64_t tile_count, const WinogradTiles& arguments) {
  const WinogradTiles tiles = arguments;
  for (int64_t tile = 0; tile < tile_count; ++tile) {
    const float* pixels[kIn * kIn];
    for (int tap = 0; tap < kIn * kIn; ++tap) pixels[tap] = taps.pixels[tap * taps.stride + tile];

    for_each_vector(0, tiles.channels, [&](int64_t channel, auto access) {
      Vec half_done[kIn][kIn];
      for (int x = 0; x < kIn; ++x) {
        to_points([&](int y) { return access.load(pixels[y * kIn + x] + channel); },
                  [&](int y, Vec value) { half_done[y][x] = value; });
      }
      float* to = tiles.transformed + tile * tiles.tile_stride + channel;
      for (const auto& row : half_done) {
        to_points([&](int x) { return row[x]; },
                  [&](int x, Vec value) { Whole::store(value, to + x * tiles.matrix_stride); });
        to += kIn * tiles.matrix_stride;
      }
    });
  }
}

HWY_FLATTEN bool winograd_output(const WinogradTiles& tile_arguments, const WinogradOutput& out_arguments) {
  const WinogradTiles tiles = tile_arguments;
  const WinogradOutput out = out_arguments;
  Vec zero_if_finite = hn::Zero(kTag);
  for_each_vector(0, tiles.channels, [&](int64_t channel, auto access) {
    Vec half_done[kOut][kIn];
    for (int x = 0; x < kIn; ++x) {
      const float* from = tiles.transformed + x * tiles.matrix_stride + channel;
      from_points([&](int y) { return access.load(from + y * (kIn * tiles.matrix_stride)); },
                  [&](int y, Vec value) { half_done[y][x] = value; });
    }
    for (int y = 0; y < out.height; ++y) {
      const auto put = [&](int x, Vec sum) {
        // Between them, the two ends of a row depend on all six of its products.
        if (x == 0 || x == kOut - 1) zero_if_finite = hn::MulAdd(sum, hn::Zero(kTag), zero_if_finite);
        if (x >= out.width) return;
        const int64_t pixel = y * out.image_width + x;
        access.store(finished(sum, out.finish, pixel, channel, access), out.data + pixel * out.pixel_stride + channel);
      };
      from_points([&](int x) { return half_done[y][x]; }, put);
    }
  });
  return hn::AllFalse(kTag, hn::IsNaN(zero_if_finite));
}

}  // namespace ortolan::ORTOLAN_TARGET
