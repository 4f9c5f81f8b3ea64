// Winograd's input and output transforms, which go down the columns of a tile and then along its rows.
#include "kernels/simd/winograd_forms.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

HWY_INLINE Vec times_plus(double factor, Vec x, Vec addend) {
  return factor == 1 ? hn::Add(x, addend) : hn::MulAdd(splat(static_cast<float>(factor)), x, addend);
}

/// The product of (x^2 - p^2) over an axis's pairs but one, from the lowest power up.
struct EvenPolynomial {
  consteval EvenPolynomial(const WinogradAxis& axis, int omitted) {
    for (int pair = 0; pair < axis.pair_count; ++pair) {
      if (pair == omitted) continue;
      const double square = axis.pairs[pair] * axis.pairs[pair];
      for (int i = ++degree; i >= 0; --i)
        coefficients[i] = (i > 0 ? coefficients[i - 1] : 0) - square * coefficients[i];
    }
  }

  /// With every other element of `d` in place of the powers.
  HWY_INLINE Vec of(const Vec* d) const {
    Vec sum = d[int64_t{2} * degree];
    unrolled<3>([&](int64_t i) {
      if (i < degree) sum = times_plus(coefficients[i], d[2 * i], sum);
    });
    return sum;
  }

  double coefficients[4] = {1, 0, 0, 0};
  int degree = 0;
};

/// The samples `get(index)` become their values at the points, which go to `put(point, value)`.
template <WinogradAxis Axis, class Get, class Put>
HWY_INLINE void to_points(const Get& get, const Put& put) {
  static constexpr EvenPolynomial kAllPairs(Axis, -1);
  static constexpr EvenPolynomial kOtherPairs[] = {{Axis, 0}, {Axis, 1}, {Axis, 2}};
  constexpr int kFirstPair = Axis.inputs - 1 - 2 * Axis.pair_count;
  Vec d[Axis.filter_values];
  if constexpr (Axis.stride == 1) {
    unrolled<Axis.inputs>([&](int i) { d[i] = get(i); });
    put(0, kAllPairs.of(d));
  } else {
    unrolled<Axis.inputs>([&](int i) { i % 2 == 0 ? void(d[i / 2 + 1] = get(i)) : put(i / 2, get(i)); });
  }
  if constexpr (Axis.pair_count > 0) {
    unrolled<Axis.pair_count>([&](int pair) {
      const Vec even = kOtherPairs[pair].of(d + 2);
      const Vec odd = kOtherPairs[pair].of(d + 1);
      const Vec point = splat(static_cast<float>(Axis.pairs[pair]));
      put(kFirstPair + 2 * pair, hn::MulAdd(point, odd, even));
      put(kFirstPair + 2 * pair + 1, hn::NegMulAdd(point, odd, even));
    });
    put(Axis.inputs - 1, kAllPairs.of(d + 1));
  }
}

/// The way back, from products to outputs.
template <WinogradAxis Axis, class Get, class Put>
HWY_INLINE void from_points(const Get& get, const Put& put) {
  constexpr int kFirstPair = Axis.inputs - 1 - 2 * Axis.pair_count;
  Vec halves[3][2];  // The even and the odd part of each pair.
  unrolled<Axis.pair_count>([&](int pair) {
    const Vec plus = get(kFirstPair + 2 * pair);
    const Vec minus = get(kFirstPair + 2 * pair + 1);
    halves[pair][0] = hn::Add(plus, minus);
    halves[pair][1] = hn::Sub(plus, minus);
  });
  unrolled<Axis.outputs>([&](int index) {
    const bool has_plain_term = index == 0 || Axis.stride > 1;
    const bool is_last = Axis.pair_count > 0 && index == Axis.outputs - 1;
    Vec sum = has_plain_term ? get(index) : splat(-0.0f);  // Which the compiler knows to leave out of a sum.
    if (is_last) sum = hn::Add(sum, get(Axis.inputs - 1));
    unrolled<Axis.pair_count>(
        [&](int pair) { sum = times_plus(__builtin_powi(Axis.pairs[pair], index), halves[pair][index % 2], sum); });
    put(index, sum);
  });
}

/// Walks through the points of a tile, in order.
template <class T>
struct PointCursor {
  HWY_INLINE T* at(int point) {
    if (point > 0 && point % WinogradTiles::kBankPoints == 0) bank = opaque(bank + bank_stride);
    return bank + point % WinogradTiles::kBankPoints * kLanes;
  }

  T* bank;
  int64_t bank_stride;
};

template <WinogradForm Form, bool IsInside, class Access>
HWY_NOINLINE HWY_FLATTEN void transform_input(const Plane& image, int64_t top, int64_t left, int64_t channel,
                                              Access access, PointCursor<float> to) {
  constexpr int kHeight = Form.vertical.inputs;
  constexpr int kWidth = Form.horizontal.inputs;
  const int64_t row_stride = image.row_stride;
  const auto exists = [](int64_t index, int64_t size) {
    return IsInside || static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
  };

  Vec half_done[kHeight][kWidth];
  const float* column = image.data + top * row_stride + left * image.pixel_stride + channel;
#pragma GCC unroll 1
  for (int x = 0; x < kWidth; ++x, column += image.pixel_stride) {
    const bool has_column = exists(left + x, image.width);
    const auto pixel = [&](int y) {
      return has_column && exists(top + y, image.height) ? access.load(column + y * row_stride) : hn::Zero(kTag);
    };
    to_points<Form.vertical>(pixel, [&](int y, Vec value) { half_done[y][x] = value; });
  }
  unrolled<kHeight>([&](int y) {
    Vec row[kWidth];
    to_points<Form.horizontal>([&](int x) { return half_done[y][x]; }, [&](int x, Vec value) { row[x] = value; });
    unrolled<kWidth>([&](int x) { Whole::store(row[x], to.at(y * kWidth + x)); });
  });
}

/// Finishes the pixels of one row of a tile, of which the first `width` exist.
template <int Width, class Access>
HWY_INLINE void store_row(Vec (&pixels)[Width], const WinogradOutput& out, int64_t first, int64_t width,
                          int64_t channel, Access access) {
  const auto for_each_pixel = [&](auto* data, int64_t stride, const auto& body) {
    data += first * stride + channel;
    unrolled<Width>([&](int x) {
      if (x == 0 || x < width) body(pixels[x], data + x * stride);
    });
  };
  const Finish& finish = out.finish;
  for (int i = 0; i < finish.addend_count; ++i)
    for_each_pixel(finish.addends[i].data, finish.addends[i].row_stride,
                   [&](Vec& sum, const float* addend) { sum = hn::Add(sum, access.load(addend)); });
  if (finish.clamps)
    unrolled<Width>([&](int x) { pixels[x] = clamp(pixels[x], splat(finish.low), splat(finish.high)); });
  for_each_pixel(out.data, out.pixel_stride, [&](Vec& sum, float* to) { access.store(sum, to); });
}

/// Returns whether the tile is finite.
template <WinogradForm Form, bool IsWhole, class Access>
HWY_NOINLINE HWY_FLATTEN bool transform_output(PointCursor<const float> from, const WinogradOutput& out,
                                               int64_t first_x, int64_t channel, Access access) {
  constexpr int kHeight = Form.vertical.outputs;
  constexpr int kWidth = Form.horizontal.outputs;
  constexpr int kPoints = Form.horizontal.inputs;
  Vec half_done[kWidth][Form.vertical.inputs];
  unrolled<Form.vertical.inputs>([&](int y) {
    Vec row[kPoints];
    unrolled<kPoints>([&](int x) { row[x] = Whole::load(from.at(y * kPoints + x)); });
    from_points<Form.horizontal>([&](int x) { return row[x]; }, [&](int x, Vec value) { half_done[x][y] = value; });
  });
  Vec pixels[kHeight][kWidth];
  unrolled<kWidth>([&](int x) {
    from_points<Form.vertical>([&](int y) { return half_done[x][y]; }, [&](int y, Vec sum) { pixels[y][x] = sum; });
  });

  // Any input that reaches further here than in a direct convolution reaches the diagonal.
  Vec diagonal = splat(-0.0f);
  unrolled<kHeight>([&](int y) {
    diagonal = hn::Add(diagonal, pixels[y][y]);
    if (IsWhole || y < out.height)
      store_row(pixels[y], out, y * out.image_width + first_x, IsWhole ? kWidth : out.width - first_x, channel, access);
  });
  return hn::AllTrue(kTag, hn::IsFinite(access.fill_rest(diagonal, hn::Zero(kTag))));
}

/// Calls `body(channel, access, cursor)` for each vector of a tile's channels.
template <class T, class Body>
HWY_INLINE void for_each_vector_of(const WinogradTiles& tiles, int64_t tile, const Body& body) {
  T* points = tiles.data + tile * WinogradTiles::kBankPoints * kLanes;
  for_each_vector(0, tiles.channels, [&](int64_t channel, auto access) {
    body(channel, access, PointCursor<T>{points, tiles.bank_stride});
    points += tiles.vector_stride;
  });
}

}  // namespace

void winograd_input(const Plane& image, int64_t top, int64_t first_left, const WinogradTiles& tiles) {
  with_form(tiles.form, [&]<WinogradForm Form>() {
    for (int64_t tile = 0; tile < tiles.count; ++tile) {
      const int64_t left = first_left + tile * Form.horizontal.outputs * Form.horizontal.stride;
      const bool is_inside = top >= 0 && top + Form.vertical.inputs <= image.height && left >= 0 &&
                             left + Form.horizontal.inputs <= image.width;
      for_each_vector_of<float>(tiles, tile, [&](int64_t channel, auto access, PointCursor<float> to) {
        is_inside&& access.kIsWhole ? transform_input<Form, true>(image, top, left, channel, Whole{}, to)
                                    : transform_input<Form, false>(image, top, left, channel, access, to);
      });
    }
  });
}

uint64_t winograd_output(const WinogradTiles& tiles, const WinogradOutput& out) {
  uint64_t spoiled = 0;
  with_form(tiles.form, [&]<WinogradForm Form>() {
    for (int64_t tile = 0; tile < tiles.count; ++tile) {
      const int64_t x = tile * Form.horizontal.outputs;
      const bool is_whole = out.height == Form.vertical.outputs && x + Form.horizontal.outputs <= out.width;
      for_each_vector_of<const float>(tiles, tile, [&](int64_t channel, auto access, PointCursor<const float> from) {
        const bool is_finite = is_whole && access.kIsWhole
                                   ? transform_output<Form, true>(from, out, x, channel, Whole{})
                                   : transform_output<Form, false>(from, out, x, channel, access);
        if (!is_finite) spoiled |= uint64_t{1} << tile;
      });
    }
  });
  return spoiled;
}

}  // namespace ortolan::ORTOLAN_TARGET
