// Winograd's F(4x4, 3x3) in whole numbers, on the points 0, ±1 and ±2, and so without any rounding.
//
// The input transform multiplies a difference of levels by at most 100, and the weight transform, with its fractions
// taken out, by at most 49: both fit in int16. The fractions go into the output transform, times 24 for each axis. Sums
// wrap around, which loses nothing modulo 2^32, and dividing by 24 * 24 then leaves the low 26 bits of the result.
//
// Channels are paired as the even bytes and the odd bytes of a quad: 0 with 2, and 1 with 3.
#include "kernels/simd/integer/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

using Halves = hn::Vec<decltype(kHalves)>;

constexpr int kSide = 6;

template <class V>
HWY_INLINE V twice(V x) {
  return x + x;
}

template <class V>
HWY_INLINE V four_times(V x) {
  return hn::ShiftLeft<2>(x);
}

// Each transform reads `in(index)` and calls `out(index, value)`, along one axis.

constexpr auto kInputTransform = [](const auto& in, const auto& out) {
  const Halves d[] = {in(0), in(1), in(2), in(3), in(4), in(5)};
  const Halves even = d[4] - d[2];
  const Halves odd = d[3] - d[1];
  const Halves far_even = d[4] - four_times(d[2]);
  const Halves far_odd = d[3] - four_times(d[1]);
  out(0, four_times(d[0] - d[2]) + even);
  out(1, far_even + far_odd);
  out(2, far_even - far_odd);
  out(3, even + twice(odd));
  out(4, even - twice(odd));
  out(5, d[5] - d[3] - four_times(odd));
};

constexpr auto kWeightTransform = [](const auto& in, const auto& out) {
  const Halves g[] = {in(0), in(1), in(2)};
  const Halves outer = g[0] + g[2];
  const Halves far_outer = g[0] + four_times(g[2]);
  out(0, g[0]);
  out(1, outer + g[1]);
  out(2, outer - g[1]);
  out(3, far_outer + twice(g[1]));
  out(4, far_outer - twice(g[1]));
  out(5, g[2]);
};

constexpr auto kOutputTransform = [](const auto& in, const auto& out) {
  const Words m[] = {in(0), in(1), in(2), in(3), in(4), in(5)};
  const Words near_sum = m[1] + m[2];
  const Words near_difference = four_times(m[1] - m[2]);
  const Words far_sum = m[3] + m[4];
  const Words far_difference = twice(m[3] - m[4]);
  out(0, m[0] * hn::Set(kWords, 6) + far_sum - four_times(near_sum));
  out(1, far_difference - near_difference);
  out(2, four_times(far_sum - near_sum));
  out(3, m[5] * hn::Set(kWords, 24) + four_times(far_difference) - near_difference);
};

/// Along both axes, from `in(y, x)` of a square of side In to `out(y, x, value)` of side Out.
template <int In, int Out, class Transform, class Read, class Write>
HWY_INLINE void transform_square(const Transform& transform, const Read& in, const Write& out) {
  decltype(in(0, 0)) half_done[Out][In];
  unrolled<In>(
      [&](int x) { transform([&](int y) { return in(y, x); }, [&](int y, auto value) { half_done[y][x] = value; }); });
  unrolled<Out>(
      [&](int y) { transform([&](int x) { return half_done[y][x]; }, [&](int x, auto value) { out(y, x, value); }); });
}

template <class T>
HWY_NOINLINE HWY_FLATTEN void transform_inputs(const WinogradBytes job) {
  const hn::Rebind<T, decltype(kHalves)> levels;
  const Halves zero_point = hn::Set(kHalves, static_cast<int16_t>(job.zero_point));
  for (int64_t tile = 0; tile < job.tile_count; ++tile) {
    for (int64_t next = 0; next < job.channels; next += 2 * kLanes) {
      const int64_t channel = smaller(next, job.channels - 2 * kLanes);  // The last vector overlaps the one before.
      const auto in = [&](int y, int x) {
        const uint8_t* pixel = job.taps.pixels[(y * kSide + x) * job.taps.stride + tile] + job.taps.offset;
        const auto given = hn::LoadU(levels, reinterpret_cast<const T*>(pixel) + channel);
        return hn::PromoteTo(kHalves, hn::Per4LaneBlockShuffle<3, 1, 2, 0>(given)) - zero_point;
      };
      int16_t* to = job.inputs + tile * job.channels + channel;
      transform_square<kSide, kSide>(kInputTransform, in, [&](int y, int x, Halves value) {
        hn::StoreU(value, kHalves, to + (y * kSide + x) * job.input_stride);
      });
    }
  }
}

/// Of `count` channels from `first` on. Each point gets, for each pair of channels, a word for each column.
HWY_NOINLINE HWY_FLATTEN void transform_weights(const WinogradBytes job, int64_t first, int64_t count) {
  const hn::RebindToUnsigned<decltype(kHalves)> widened;
  for (int64_t channel = 0; channel < count; channel += kQuad) {
    for (int64_t column = 0; column < kBytePanelWidth; column += kLanes) {
      const Words zeros = load_words(job.zero_points + column);
      const Halves zero_points = hn::BitCast(kHalves, hn::Or(zeros, hn::ShiftLeft<16>(zeros)));
      unrolled<2>([&](int parity) {
        const auto in = [&](int y, int x) {
          const int64_t k = (y * 3 + x) * job.channels + first + channel;
          const auto quads = hn::LoadU(kBytes, job.panel + k * kBytePanelWidth + column * kQuad);
          const auto pairs = parity == 0 ? hn::PromoteEvenTo(widened, quads) : hn::PromoteOddTo(widened, quads);
          return hn::BitCast(kHalves, pairs) - zero_points;
        };
        int32_t* to = job.weights + (channel / 2 + parity) * kBytePanelWidth + column;
        transform_square<3, kSide>(kWeightTransform, in, [&](int y, int x, Halves value) {
          hn::Store(hn::BitCast(kWords, value), kWords, to + (y * kSide + x) * WinogradBytes::kWeightStride);
        });
      });
    }
  }
}

/// For some tiles at one point.
template <int Rows>
HWY_NOINLINE HWY_FLATTEN void multiply_pairs(const int16_t* inputs, int64_t stride, int64_t count,
                                             const int32_t* weights, bool accumulates, int32_t* out) {
  Words sums[Rows][kBytePanelVectors];
  const auto for_each_sum = [&](const auto& body) {
    unrolled<Rows>([&](int r) {
      unrolled<kBytePanelVectors>([&](int v) { body(sums[r][v], out + r * kBytePanelWidth + v * kLanes); });
    });
  };
  for_each_sum([&](Words& sum, const int32_t* stored) { sum = accumulates ? load_words(stored) : hn::Zero(kWords); });
  for (int64_t channel = 0; channel < count; channel += kQuad) {
    unrolled<2>([&](int parity) {
      Words row[kBytePanelVectors];
      unrolled<kBytePanelVectors>([&](int v) { row[v] = load_words(weights + v * kLanes); });
      unrolled<Rows>([&](int r) {
        const Words pair = splat_word(inputs + r * stride + channel + int64_t{2} * parity);
        unrolled<kBytePanelVectors>([&](int v) { sums[r][v] = add_half_products(sums[r][v], pair, row[v]); });
      });
      weights += kBytePanelWidth;
    });
  }
  for_each_sum([&](Words sum, int32_t* stored) { hn::StoreU(sum, kWords, stored); });
}

HWY_NOINLINE HWY_FLATTEN void transform_outputs(const WinogradBytes job) {
  constexpr int32_t kInverseOfNine = 0x38e38e39;  // Modulo 2^32.
  for (int64_t tile = 0; tile < job.tile_count; ++tile) {
    for (int64_t column = 0; column < kBytePanelWidth; column += kLanes) {
      const int32_t* from = job.products + tile * kBytePanelWidth + column;
      int32_t* to = job.out + 4 * tile * kBytePanelWidth + column;
      const auto in = [&](int y, int x) { return load_words(from + (y * kSide + x) * job.product_stride); };
      transform_square<kSide, 4>(kOutputTransform, in, [&](int y, int x, Words value) {
        const Words sums = hn::ShiftRight<6>(value * hn::Set(kWords, kInverseOfNine));
        hn::StoreU(sums, kWords, to + (4 * job.tile_count * y + x) * kBytePanelWidth);
      });
    }
  }
}

}  // namespace

void winograd_bytes_input(const WinogradBytes& job) {
  job.is_signed ? transform_inputs<int8_t>(job) : transform_inputs<uint8_t>(job);
}

void winograd_bytes_panel(const WinogradBytes& job) {
  constexpr int64_t kChunk = WinogradBytes::kMostWeights / kBytePanelWidth;
  const int64_t groups = (job.tile_count + kByteTileRows - 1) / kByteTileRows;
  const int64_t height = (job.tile_count + groups - 1) / groups;
  for (int64_t first = 0; first < job.channels; first += kChunk) {
    const int64_t count = smaller(kChunk, job.channels - first);
    transform_weights(job, first, count);
    for (int64_t point = 0; point < WinogradBytes::kPoints; ++point) {
      // The next panel follows this one, and is fetched a little at each point.
      const int64_t piece = 9 * count * kBytePanelWidth / WinogradBytes::kPoints;
      const uint8_t* upcoming = job.panel + 9 * (job.channels + first) * kBytePanelWidth + point * piece;
      for (int64_t offset = 0; offset < piece; offset += kCacheLine) __builtin_prefetch(upcoming + offset, 0, 2);

      for (int64_t tile = 0; tile < job.tile_count; tile += height) {
        with_constant<kByteTileRows>(smaller(height, job.tile_count - tile), [&]<int Rows>() {
          multiply_pairs<Rows>(job.inputs + point * job.input_stride + tile * job.channels + first, job.channels, count,
                               job.weights + point * WinogradBytes::kWeightStride, first > 0,
                               job.products + point * job.product_stride + tile * kBytePanelWidth);
        });
      }
    }
  }
  transform_outputs(job);
}

}  // namespace ortolan::ORTOLAN_TARGET
