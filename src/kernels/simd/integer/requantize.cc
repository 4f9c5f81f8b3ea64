// From exact sums to floats or levels. No multiplication is fused with an addition, so all processors round alike.
#include "kernels/simd/integer/table.h"
#include "kernels/simd/levels.h"
#include "kernels/simd/tile.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

// Adding it rounds a small number to a whole one, which is then in the low bits.
constexpr float kRounder = 0x1.8p23f;

/// The same sum as Add gives, but from the multipliers, which are idle here while the adders convert and clamp.
HWY_INLINE Vec add_by_multiplier(Vec a, Vec b) {
  return HWY_NATIVE_FMA ? multiply_add(b, splat(1), a) : hn::Add(a, b);
}

HWY_INLINE Vec rounded_in_low_bits(Vec steps, const LevelRange& range) {
  return add_by_multiplier(hn::Min(hn::Max(steps, splat(range.low)), splat(range.high)), splat(kRounder));
}

/// Writes the levels of `steps_at(v, access)` for that many vectors, the last of which has `last` as its access.
template <int Vectors, class Access, class StepsAt>
HWY_INLINE void write_levels(const LevelRange range, uint8_t* out, Access last, const StepsAt& steps_at) {
  const hn::RebindToUnsigned<Tag> words;
  const hn::RebindToUnsigned<decltype(kHalves)> halves;
  const auto rounded = [&](int v, auto access) {
    return hn::BitCast(words, rounded_in_low_bits(steps_at(v, access), range));
  };
  const auto with_zero_point = [&](auto levels) {
    return hn::Add(levels, hn::Set(hn::DFromV<decltype(levels)>(), static_cast<uint8_t>(range.zero_point)));
  };
  if constexpr (Vectors == kQuad && Access::kIsWhole) {
    const auto two_vectors = [&](int v) {
      return hn::OrderedTruncate2To(halves, rounded(v, Whole{}), rounded(v + 1, Whole{}));
    };
    hn::StoreU(with_zero_point(hn::OrderedTruncate2To(kBytes, two_vectors(0), two_vectors(2))), kBytes, out);
  } else {
    const auto write = [&](int v, auto access) {
      store_levels(with_zero_point(hn::TruncateTo(kLevels, rounded(v, access))), out + v * kLanes, access);
    };
    unrolled<Vectors - 1>([&](int v) { write(v, Whole{}); });
    write(Vectors - 1, last);
  }
}

/// Calls `write.operator()<Vectors>(first, last_access)` for each vector of `count` bytes.
template <class Write>
HWY_INLINE void for_each_strip(int64_t count, const Write& write) {
  int64_t first = 0;
  for (; first + kVectorBytes <= count; first += kVectorBytes) write.template operator()<kQuad>(first, Whole{});
  const int64_t vectors = (count - first) / kLanes;
  with_constant<kQuad - 1>(vectors, [&]<int Vectors>() { write.template operator()<Vectors>(first, Whole{}); });
  first += vectors * kLanes;
  if (first < count) write.template operator()<1>(first, Partial{static_cast<size_t>(count - first)});
}

/// `Other` is the type of the residual's levels, or void. All that the loop reads is local, since a store of bytes
/// might change anything else.
template <int Vectors, class Other, class Access>
HWY_NOINLINE HWY_FLATTEN void requantize_strip(const Sums& given_sums, const Requantization& how, int64_t first,
                                               Access last) {
  const Sums sums = given_sums;
  const LevelRange range = how.range;
  const Requantization::Residual residual = how.residual;
  const int64_t out_stride = how.out_stride;
  Words offsets[Vectors];
  Vec factors[Vectors];
  Vec shifts[Vectors];
  unrolled<Vectors>([&](int v) {
    offsets[v] = load_words(how.offsets + first + v * kLanes);
    factors[v] = Whole::load(how.factors + first + v * kLanes);
    shifts[v] = Whole::load(how.shifts + first + v * kLanes);
  });

  uint8_t* out = how.out + first;
  for (int64_t row = 0; row < sums.rows; ++row, out += out_stride) {
    __builtin_prefetch(out + kStripWidth, 1, 2);  // The hardware does not foresee a line from each row.
    const auto steps = [&](int v, auto /*access*/) {
      const Words sum = hn::Add(load_words(sums.data + row * sums.row_stride + first + v * kLanes), offsets[v]);
      return add_by_multiplier(hn::Mul(hn::ConvertTo(kTag, sum), factors[v]), shifts[v]);
    };
    if constexpr (hwy::IsSame<Other, void>()) {
      write_levels<Vectors>(range, out, last, steps);
    } else {
      const uint8_t* given = residual.levels.data + row * residual.levels.stride + first;
      __builtin_prefetch(given + kStripWidth, 0, 2);
      write_levels<Vectors>(residual.range, out, last, [&](int v, auto access) {
        const Words levels =
            hn::PromoteTo(kWords, hn::BitCast(hn::Rebind<Other, Tag>(), load_levels(given + v * kLanes, access)));
        const Vec other = hn::ConvertTo(kTag, hn::Sub(levels, hn::Set(kWords, residual.levels.zero_point)));
        const Vec own = hn::Sub(rounded_in_low_bits(steps(v, access), range), splat(kRounder));
        return hn::Add(hn::Mul(own, splat(residual.product_factor)), hn::Mul(other, splat(residual.factor)));
      });
    }
  }
}

}  // namespace

HWY_FLATTEN void convert_sums(const Sums& sums, const Operand& factors, const Finish& finish, const Block& out) {
  const auto sum = [sums, out](int64_t row, int64_t column, auto) {
    __builtin_prefetch(out.data + row * out.row_stride + column + kStripWidth, 1, 2);
    return hn::ConvertTo(kTag, load_words(sums.data + row * sums.row_stride + column));
  };
  store_scaled(sum, factors, finish, out);
}

void requantize(const Sums& sums, const Requantization& requantization) {
  const ByteRows& residual = requantization.residual.levels;
  for_each_strip(sums.columns, [&]<int Vectors, class Access>(int64_t first, Access last) {
    if (residual.data == nullptr) return requantize_strip<Vectors, void>(sums, requantization, first, last);
    residual.is_signed ? requantize_strip<Vectors, int8_t>(sums, requantization, first, last)
                       : requantize_strip<Vectors, uint8_t>(sums, requantization, first, last);
  });
}

HWY_FLATTEN void find_extremes(const float* x, int64_t count, float& low, float& high) {
  // As integers, the greatest float is the greatest signed one, and the least is the greatest unsigned one.
  const hn::RebindToUnsigned<Tag> naturals;
  Words highest[2] = {hn::Zero(kWords), hn::Zero(kWords)};
  hn::Vec<decltype(naturals)> lowest[2] = {hn::BitCast(naturals, splat(-0.0f)), hn::BitCast(naturals, splat(-0.0f))};
  const auto add = [&](int chain, Vec value) {
    highest[chain] = hn::Max(highest[chain], hn::BitCast(kWords, value));
    lowest[chain] = hn::Max(lowest[chain], hn::BitCast(naturals, value));
  };
  int64_t index = 0;
  for (; index + 2 * kLanes <= count; index += 2 * kLanes)
    unrolled<2>([&](int chain) { add(chain, Whole::load(x + index + chain * kLanes)); });
  for_each_vector(index, count, [&](int64_t first, auto access) { add(0, access.load(x + first)); });
  high = __builtin_bit_cast(float, hn::ReduceMax(kWords, hn::Max(highest[0], highest[1])));
  low = __builtin_bit_cast(float, hn::ReduceMax(naturals, hn::Max(lowest[0], lowest[1]))) + 0.0f;
  if (__builtin_isnan(low) || __builtin_isnan(high)) low = high = __builtin_nanf("");
}

HWY_FLATTEN void quantize(const float* x, int64_t count, float scale, const LevelRange& range_argument, uint8_t* out) {
  const LevelRange range = range_argument;
  for_each_strip(count, [&]<int Vectors>(int64_t first, auto last) {
    write_levels<Vectors>(range, out + first, last, [=](int v, auto access) {
      return hn::Div(access.load(x + first + v * kLanes), splat(scale));
    });
  });
}

}  // namespace ortolan::ORTOLAN_TARGET
