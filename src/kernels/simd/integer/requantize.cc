// From exact sums to floats or levels. No multiplication is fused with an addition, so all processors round alike.
#include "kernels/simd/integer/levels.h"
#include "kernels/simd/integer/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

// Adding it rounds a small number to a whole one, which is then in the low bits.
constexpr float kRounder = 0x1.8p23f;

HWY_INLINE Vec rounded_in_low_bits(Vec steps, const LevelRange& range) {
  return hn::Add(hn::Min(hn::Max(steps, splat(range.low)), splat(range.high)), splat(kRounder));
}

/// Writes `count` levels, from `steps_at(index, access)`.
template <class StepsAt>
HWY_INLINE void write_levels(int64_t count, const LevelRange& range, uint8_t* out, const StepsAt& steps_at) {
  const hn::RebindToUnsigned<Tag> words;
  const hn::RebindToUnsigned<decltype(kHalves)> halves;
  const auto rounded = [&](int64_t index, auto access) {
    return hn::BitCast(words, rounded_in_low_bits(steps_at(index, access), range));
  };
  const auto with_zero_point = [&](auto levels) {
    return hn::Add(levels, hn::Set(hn::DFromV<decltype(levels)>(), static_cast<uint8_t>(range.zero_point)));
  };
  const auto two_vectors = [&](int64_t index) {
    return hn::OrderedTruncate2To(halves, rounded(index, Whole{}), rounded(index + kLanes, Whole{}));
  };
  int64_t index = 0;
  for (; index + kVectorBytes <= count; index += kVectorBytes) {
    const auto levels = hn::OrderedTruncate2To(kBytes, two_vectors(index), two_vectors(index + 2 * kLanes));
    hn::StoreU(with_zero_point(levels), kBytes, out + index);
  }
  for_each_vector(index, count, [&](int64_t first, auto access) {
    store_levels(with_zero_point(hn::TruncateTo(kLevels, rounded(first, access))), out + first, access);
  });
}

HWY_INLINE Vec steps_of(const int32_t* sums, const Requantization& how, int64_t column) {
  const Words sum = hn::Add(load_words(sums + column), load_words(how.offsets + column));
  const Vec scaled = hn::Mul(hn::ConvertTo(kTag, sum), Whole::load(how.factors + column));
  return hn::Add(scaled, Whole::load(how.shifts + column));
}

// A strip takes one cache line from each row, which the hardware does not foresee. So each fetches the next one's.

HWY_NOINLINE HWY_FLATTEN void requantize_alone(const Sums sums, const Requantization how) {
  for (int64_t row = 0; row < sums.rows; ++row) {
    uint8_t* out = how.out + row * how.out_stride;
    __builtin_prefetch(out + kStripWidth, 1, 2);
    write_levels(sums.columns, how.range, out,
                 [&](int64_t column, auto) { return steps_of(sums.data + row * sums.row_stride, how, column); });
  }
}

template <class T>
HWY_NOINLINE HWY_FLATTEN void requantize_and_add(const Sums sums, const Requantization how) {
  const Requantization::Residual& residual = how.residual;
  for (int64_t row = 0; row < sums.rows; ++row) {
    const uint8_t* given = residual.levels.data + row * residual.levels.stride;
    uint8_t* out = how.out + row * how.out_stride;
    __builtin_prefetch(given + kStripWidth, 0, 2);
    __builtin_prefetch(out + kStripWidth, 1, 2);
    write_levels(sums.columns, residual.range, out, [&](int64_t column, auto access) {
      const Words levels =
          hn::PromoteTo(kWords, hn::BitCast(hn::Rebind<T, Tag>(), load_levels(given + column, access)));
      const Vec other = hn::ConvertTo(kTag, hn::Sub(levels, hn::Set(kWords, residual.levels.zero_point)));
      const Vec steps = steps_of(sums.data + row * sums.row_stride, how, column);
      const Vec own = hn::Sub(rounded_in_low_bits(steps, how.range), splat(kRounder));
      return hn::Add(hn::Mul(own, splat(residual.product_factor)), hn::Mul(other, splat(residual.factor)));
    });
  }
}

}  // namespace

HWY_FLATTEN void convert_sums(const Sums& sums, const Block& out) {
  for (int64_t row = 0; row < sums.rows; ++row) {
    const int32_t* from = sums.data + row * sums.row_stride;
    float* to = out.data + row * out.row_stride;
    for_each_vector(0, sums.columns, [&](int64_t column, auto access) {
      __builtin_prefetch(to + column + kStripWidth, 1, 2);
      access.store(hn::ConvertTo(kTag, load_words(from + column)), to + column);
    });
  }
}

void requantize(const Sums& sums, const Requantization& requantization) {
  const ByteRows& residual = requantization.residual.levels;
  if (residual.data == nullptr) return requantize_alone(sums, requantization);
  residual.is_signed ? requantize_and_add<int8_t>(sums, requantization)
                     : requantize_and_add<uint8_t>(sums, requantization);
}

HWY_FLATTEN void quantize(const float* x, int64_t count, float scale, const LevelRange& range, uint8_t* out) {
  write_levels(count, LevelRange(range), out,
               [=](int64_t index, auto access) { return hn::Div(access.load(x + index), splat(scale)); });
}

}  // namespace ortolan::ORTOLAN_TARGET
