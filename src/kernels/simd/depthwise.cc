// The usual depthwise convolutions, in which each input that is loaded serves all the outputs of a row that it touches.
#include "kernels/simd/lane_groups.h"
#include "kernels/simd/levels.h"
#include "kernels/simd/table.h"
#include "kernels/simd/tile.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr int kStripPixels = DepthwiseRows::kFewestPixels;

/// Where a strip's inputs come from, and how its sums are stored.
template <class Lanes>
struct FloatPixels {
  template <class Access>
  HWY_INLINE auto loader(int64_t member, Access access) const {
    return [access, pick = lanes.picker(member)](const float* from) { return pick(access.load(from)); };
  }
  static HWY_INLINE Vec stored_form(Vec sum) { return sum; }

  const float* data;
  Lanes lanes;
};

struct LevelPixels {
  static constexpr OwnLanes lanes{};
  static constexpr hn::RebindToSigned<Tag> kIntegers{};

  /// A level becomes the low bits of 2^23, with its sign flipped if it has one.
  template <class Access>
  HWY_INLINE auto loader(int64_t /*member*/, Access access) const {
    const Vec pattern = hn::BitCast(kTag, hn::Set(kIntegers, __builtin_bit_cast(int32_t, 0x1p23f) + sign_bit));
    const Vec zero = splat(0x1p23f + static_cast<float>(zero_point + sign_bit));
    return [=](const uint8_t* from) {
      return hn::Sub(hn::Xor(hn::BitCast(kTag, hn::PromoteTo(kIntegers, load_levels(from, access))), pattern), zero);
    };
  }
  static HWY_INLINE Vec stored_form(Vec sum) { return hn::BitCast(kTag, hn::ConvertInRangeTo(kIntegers, sum)); }

  const uint8_t* data;
  int32_t sign_bit;
  int32_t zero_point;
};

/// Adds one row of the kernel. `pixel` is where input column 0 would be, and only columns [first, last) exist.
template <int Width, int Stride, int Vectors, class T, class Load>
HWY_INLINE void add_kernel_row(TileSums<kStripPixels, Vectors>& sums, const T* pixel, int64_t pixel_stride, int first,
                               int last, const float* weights, int64_t weight_stride, const Load& load) {
  Vec taps[Width][Vectors];
  unrolled<Width>([&](int tap) {
    unrolled<Vectors>([&](int v) { taps[tap][v] = Whole::load(weights + tap * weight_stride + v * kLanes); });
  });
  constexpr int kColumns = (kStripPixels - 1) * Stride + Width;
  unrolled<kColumns>([&](int column) {
    const bool is_inside = (column >= Width / 2 || column >= first) && (column < kColumns - Width / 2 || column < last);
    if (is_inside) {
      unrolled<Vectors>([&](int v) {
        const Vec x = load(pixel + v * kLanes);
        unrolled<kStripPixels>([&](int p) {
          const int tap = column - p * Stride;
          if (tap >= 0 && tap < Width) sums.at[p][v] = multiply_add(x, taps[tap][v], sums.at[p][v]);
        });
      });
    }
    pixel = opaque(pixel + pixel_stride);
  });
}

template <int Width, int Stride, int Vectors, class Pixels, class Access>
HWY_NOINLINE HWY_FLATTEN void slide_strips(const DepthwiseRows& job, Pixels pixels, int64_t channel, Access access) {
  const int64_t group_size = pixels.lanes.group_size();
  const Plane image = job.image;
  const int64_t weight_stride = whole_vectors(job.out.columns);
  const Block out{job.out.data + channel, job.out.row_stride, job.out.rows,
                  smaller(Vectors * kLanes, job.out.columns - channel)};
  Finish finish = job.finish;
  for (int i = 0; i < finish.addend_count; ++i) finish.addends[i].data += channel;

  for (int64_t row_start = 0, top = job.top; row_start < out.rows; row_start += job.width, top += job.row_step) {
    const int64_t bottom = smaller(top + job.kernel_height, image.height);
    for (int64_t next = 0; next < job.width; next += kStripPixels) {
      const int64_t x = smaller(next, job.width - kStripPixels);  // The last strip overlaps the one before it.
      const int64_t left = job.left + x * Stride;
      TileSums<kStripPixels, Vectors> sums;
      sums.clear();
      const auto first = static_cast<int>(left < 0 ? -left : 0);
      const auto last = static_cast<int>(smaller(image.width - left, INT32_MAX));
      for (int64_t y = top < 0 ? 0 : top; y < bottom; ++y) {
        const auto* pixel = pixels.data + y * image.row_stride + left * image.pixel_stride + channel;
        const float* weights = job.weights.data + (y - top) * Width * group_size * weight_stride + channel;
        for (int64_t member = 0; member < group_size; ++member, weights += weight_stride) {
          add_kernel_row<Width, Stride>(sums, pixel, image.pixel_stride, first, last, weights,
                                        group_size * weight_stride, pixels.loader(member, access));
        }
      }
      sums.for_each([](Vec& sum, int, int64_t) { sum = Pixels::stored_form(sum); });
      sums.store(finish, out, row_start + x);
    }
  }
}

template <int Width, int Stride, class Pixels>
void slide_channels(const DepthwiseRows& job, Pixels pixels) {
  constexpr int kVectors = 2 * (kStripPixels + Width + 1) <= kRegisters ? 2 : 1;
  int64_t channel = 0;
  for (; channel + kVectors * kLanes <= job.out.columns; channel += kVectors * kLanes)
    slide_strips<Width, Stride, kVectors>(job, pixels, channel, Whole{});
  for_each_vector(channel, job.out.columns,
                  [&](int64_t first, auto access) { slide_strips<Width, Stride, 1>(job, pixels, first, access); });
}

template <int MostWidth, class Pixels>
void slide_any(const DepthwiseRows& job, Pixels pixels) {
  with_constant<MostWidth / 2>(job.kernel_width / 2, [&]<int Reach>() {
    job.pixel_step == 1 ? slide_channels<2 * Reach + 1, 1>(job, pixels) : slide_channels<2 * Reach + 1, 2>(job, pixels);
  });
}

}  // namespace

void depthwise_rows(const DepthwiseRows& rows) {
  if (rows.weights.group_size > 1)
    return slide_any<3>(rows, FloatPixels<GroupLanes>{rows.image.data, {rows.weights.group_size}});
  slide_any<7>(rows, FloatPixels<OwnLanes>{rows.image.data, {}});
}

void depthwise_levels(const DepthwiseLevels& job) {
  slide_any<7>(job.rows, LevelPixels{job.levels, job.is_signed ? kMiddleLevel : 0, job.zero_point});
}

}  // namespace ortolan::ORTOLAN_TARGET
