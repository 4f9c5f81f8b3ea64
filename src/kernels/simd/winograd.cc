// Winograd's 36 products, and his transforms, which go down the columns of a tile and then along its rows.
#include "kernels/simd/strided_tile.h"
#include "kernels/winograd_points.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr int kIn = kWinogradIn;
constexpr int kOut = kWinogradOut;
constexpr int kTileFloats = kWinogradMatrices * kLanes;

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

/// `pixel(y, x)` gives the tile's inputs, column after column.
template <class Pixel>
HWY_INLINE void transform_input(const Pixel& pixel, float* to) {
  Vec half_done[kIn][kIn];
  unrolled<kIn>([&](int x) {
    to_points([&](int y) { return pixel(y, x); }, [&](int y, Vec value) { half_done[y][x] = value; });
  });
  unrolled<kIn>([&](int y) {
    to_points([&](int x) { return half_done[y][x]; },
              [&](int x, Vec value) { Whole::store(value, to + (y * kIn + x) * kLanes); });
  });
}

template <bool IsInside>
HWY_NOINLINE HWY_FLATTEN void transform_input_tile(const Plane& image, int64_t top, int64_t left,
                                                   const WinogradTiles& tiles, float* to) {
  const int64_t row_stride = image.row_stride;
  const int64_t pixel_stride = image.pixel_stride;
  const auto exists = [](int64_t index, int64_t size) {
    return IsInside || static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
  };
  for_each_vector(0, tiles.channels, [&](int64_t channel, auto access) {
    const float* column = image.data + top * row_stride + left * pixel_stride + channel;
    const auto pixel = [&](int y, int x) {
      if (y == 0 && x > 0) column = opaque(column + pixel_stride);
      return exists(left + x, image.width) && exists(top + y, image.height) ? access.load(column + y * row_stride)
                                                                            : hn::Zero(kTag);
    };
    transform_input(pixel, to);
    to += tiles.vector_stride;
  });
}

/// Some tiles at one point, times one panel.
template <int Rows, int Vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tiles(const float* a, const WinogradTiles& inputs, const float* b, float* out,
                                             int64_t out_stride, Prefetcher& prefetcher) {
  constexpr int kSteps = 4;
  TileSums<Rows, Vectors> sums;
  sums.clear();
  Prefetcher local = prefetcher;
  for (int64_t left = inputs.channels; left > 0; left -= kLanes, a += inputs.vector_stride) {
    const float* lane = a;
    const float* end = a + smaller(left, kLanes);
    for (; lane + kSteps <= end; lane += kSteps) {
      unrolled<kSteps>([&](int step) {
        if (step * Vectors * kLanes % (4 * kLanes) < Vectors * kLanes) local.advance();
        add_products<kTileFloats>(sums, lane + step, b);
      });
    }
    for (; lane < end; ++lane) add_products<kTileFloats>(sums, lane, b);
  }
  prefetcher = local;
  unrolled<Vectors>([&](int v) {
    unrolled<Rows>([&](int r) { Whole::store(sums.at[r][v], out + v * out_stride + r * kTileFloats); });
  });
}

template <int Vectors>
HWY_INLINE void multiply_point(const float* a, const WinogradTiles& inputs, const float* b, float* out,
                               int64_t out_stride) {
  constexpr int kMostRows = kStridedRows<Vectors>;
  const auto tiles = static_cast<int>(inputs.count);
  const int parts = (tiles + kMostRows - 1) / kMostRows;
  const int height = (tiles + parts - 1) / parts;
  Prefetcher prefetcher(b + inputs.channels * Vectors * kLanes, 4 * kLanes * sizeof(float), parts);
  for (int64_t tile = 0; tile < tiles; tile += height) {
    with_constant<kMostRows>(smaller(height, tiles - tile), [&]<int Rows>() {
      multiply_tiles<Rows, Vectors>(a + tile * kTileFloats, inputs, b, out + tile * kTileFloats, out_stride,
                                    prefetcher);
    });
  }
}

/// Returns zeros if the tile is finite.
template <class Access>
HWY_INLINE Vec transform_output(const float* from, const WinogradOutput& out, int64_t first_x, int64_t channel,
                                Access access) {
  Vec half_done[kOut][kIn];
  unrolled<kIn>([&](int x) {
    from_points([&](int y) { return Whole::load(from + (y * kIn + x) * kLanes); },
                [&](int y, Vec value) { half_done[y][x] = value; });
  });
  Vec pixels[kOut][kOut];
  unrolled<kOut>(
      [&](int y) { from_points([&](int x) { return half_done[y][x]; }, [&](int x, Vec sum) { pixels[y][x] = sum; }); });

  // Between them, the corners depend on all 36 products.
  const Vec corners =
      hn::Add(hn::Add(pixels[0][0], pixels[0][kOut - 1]), hn::Add(pixels[kOut - 1][0], pixels[kOut - 1][kOut - 1]));

  const int64_t height = out.height;
  const int64_t width = out.width - first_x;
  const auto for_each_pixel = [&](auto* data, int64_t stride, const auto& body) {
    auto* row = data + first_x * stride + channel;
    unrolled<kOut>([&](int y) {
      if (y >= height) return;
      if (width >= kOut) {
        unrolled<kOut>([&](int x) { body(pixels[y][x], row + x * stride); });
      } else {
        unrolled<kOut - 1>([&](int x) {
          if (x < width) body(pixels[y][x], row + x * stride);
        });
      }
      row = opaque(row + out.image_width * stride);
    });
  };
  const Finish& finish = out.finish;
  for (int i = 0; i < finish.addend_count; ++i) {
    for_each_pixel(finish.addends[i].data, finish.addends[i].row_stride,
                   [&](Vec& sum, const float* addend) { sum = hn::Add(sum, access.load(addend)); });
  }
  if (finish.clamps) {
    unrolled<kOut * kOut>([&](int i) {
      pixels[i / kOut][i % kOut] = clamp(pixels[i / kOut][i % kOut], splat(finish.low), splat(finish.high));
    });
  }
  for_each_pixel(out.data, out.pixel_stride, [&](Vec& sum, float* to) { access.store(sum, to); });
  return access.fill_rest(hn::Sub(corners, corners), hn::Zero(kTag));
}

}  // namespace

void winograd_input(const Plane& image, int64_t top, int64_t left, const WinogradTiles& tiles) {
  const bool rows_exist = top >= 0 && top + kIn <= image.height;
  for (int64_t tile = 0; tile < tiles.count; ++tile, left += kOut) {
    const bool is_inside = rows_exist && left >= 0 && left + kIn <= image.width;
    (is_inside ? transform_input_tile<true> : transform_input_tile<false>)(image, top, left, tiles,
                                                                           tiles.data + tile * kTileFloats);
  }
}

void winograd_multiply(const WinogradTiles& inputs, const float* weights, const WinogradTiles& products) {
  const int64_t vectors = whole_vectors(products.channels) / kLanes;
  for (int64_t point = 0; point < kWinogradMatrices; ++point) {
    for (int64_t first = 0; first < vectors; first += kPanelVectors) {
      with_constant<kPanelVectors>(smaller(kPanelVectors, vectors - first), [&]<int Vectors>() {
        float* out = products.data + first * products.vector_stride + point * kLanes;
        multiply_point<Vectors>(inputs.data + point * kLanes, inputs, weights, out, products.vector_stride);
        weights += inputs.channels * Vectors * kLanes;
      });
    }
  }
}

HWY_FLATTEN uint64_t winograd_output(const WinogradTiles& tiles, const WinogradOutput& out) {
  uint64_t spoiled = 0;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    Vec zeros = hn::Zero(kTag);
    const float* from = tiles.data + tile * kTileFloats;
    for_each_vector(0, tiles.channels, [&](int64_t channel, auto access) {
      zeros = hn::Add(zeros, transform_output(from, out, tile * kOut, channel, access));
      from += tiles.vector_stride;
    });
    if (!hn::AllFalse(kTag, hn::IsNaN(zeros))) spoiled |= uint64_t{1} << tile;
  }
  return spoiled;
}

}  // namespace ortolan::ORTOLAN_TARGET
