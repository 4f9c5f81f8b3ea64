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

/// Writes up to a vector of levels, from `steps_at(index of a vector of floats, access)`.
template <class StepsAt>
HWY_INLINE void write_levels(int64_t count, const LevelRange& range, uint8_t* out, const StepsAt& steps_at) {
  const hn::RebindToUnsigned<Tag> words;
  const hn::RebindToUnsigned<decltype(kHalves)> halves;
  const auto rounded = [&](int v, auto access) {
    return hn::BitCast(words, rounded_in_low_bits(steps_at(v, access), range));
  };
  const auto with_zero_point = [&](auto levels) {
    return hn::Add(levels, hn::Set(hn::DFromV<decltype(levels)>(), static_cast<uint8_t>(range.zero_point)));
  };
  if (count == kVectorBytes) {
    const auto two_vectors = [&](int v) {
      return hn::OrderedTruncate2To(halves, rounded(v, Whole{}), rounded(v + 1, Whole{}));
    };
    return hn::StoreU(with_zero_point(hn::OrderedTruncate2To(kBytes, two_vectors(0), two_vectors(2))), kBytes, out);
  }
  unrolled<kQuad>([&](int v) {
    const auto write = [&](auto access) {
      store_levels(with_zero_point(hn::TruncateTo(kLevels, rounded(v, access))), out + v * kLanes, access);
    };
    const int64_t left = count - v * kLanes;
    if (left >= kLanes) {
      write(Whole{});
    } else if (left > 0) {
      write(Partial{static_cast<size_t>(left)});
    }
  });
}

/// A strip's part of the lists over the columns, which then stays in registers.
class StripLists {
 public:
  static constexpr int kVectors = kQuad;

  HWY_INLINE StripLists(const Requantization& how, int64_t first, int64_t count) {
    unrolled<kVectors>([&](int v) {
      const int64_t column = first + (v * kLanes < count ? v * kLanes : 0);
      offsets_[v] = load_words(how.offsets + column);
      factors_[v] = Whole::load(how.factors + column);
      shifts_[v] = Whole::load(how.shifts + column);
    });
  }

  HWY_INLINE Vec steps(const int32_t* sums, int v) const {
    const Words sum = hn::Add(load_words(sums + v * kLanes), offsets_[v]);
    return hn::Add(hn::Mul(hn::ConvertTo(kTag, sum), factors_[v]), shifts_[v]);
  }

 private:
  Words offsets_[kVectors];
  Vec factors_[kVectors];
  Vec shifts_[kVectors];
};

/// Writes the levels of `adjust(steps, row, column, access)`, a vector of bytes from each row at a time.
template <class Adjust>
HWY_INLINE void requantize_strips(const Sums& sums, const Requantization& how, const LevelRange& range,
                                  const Adjust& adjust) {
  for (int64_t first = 0; first < sums.columns; first += kVectorBytes) {
    const int64_t count = smaller(kVectorBytes, sums.columns - first);
    const StripLists lists(how, first, count);
    for (int64_t row = 0; row < sums.rows; ++row) {
      uint8_t* out = how.out + row * how.out_stride + first;
      __builtin_prefetch(out + kStripWidth, 1, 2);  // The hardware does not foresee a line from each row.
      write_levels(count, range, out, [&](int v, auto access) {
        return adjust(lists.steps(sums.data + row * sums.row_stride + first, v), row, first + v * kLanes, access);
      });
    }
  }
}

HWY_NOINLINE HWY_FLATTEN void requantize_alone(const Sums sums, const Requantization how) {
  requantize_strips(sums, how, how.range, [](Vec steps, int64_t, int64_t, auto) { return steps; });
}

template <class T>
HWY_NOINLINE HWY_FLATTEN void requantize_and_add(const Sums sums, const Requantization how) {
  const Requantization::Residual& residual = how.residual;
  requantize_strips(sums, how, residual.range, [&](Vec steps, int64_t row, int64_t column, auto access) {
    const uint8_t* given = residual.levels.data + row * residual.levels.stride + column;
    __builtin_prefetch(given + kStripWidth, 0, 2);
    const Words levels = hn::PromoteTo(kWords, hn::BitCast(hn::Rebind<T, Tag>(), load_levels(given, access)));
    const Vec other = hn::ConvertTo(kTag, hn::Sub(levels, hn::Set(kWords, residual.levels.zero_point)));
    const Vec own = hn::Sub(rounded_in_low_bits(steps, how.range), splat(kRounder));
    return hn::Add(hn::Mul(own, splat(residual.product_factor)), hn::Mul(other, splat(residual.factor)));
  });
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
  if (residual.data == nullptr) return requantize_alone(sums, requantization);
  residual.is_signed ? requantize_and_add<int8_t>(sums, requantization)
                     : requantize_and_add<uint8_t>(sums, requantization);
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
  for (int64_t first = 0; first < count; first += kVectorBytes) {
    write_levels(smaller(kVectorBytes, count - first), range, out + first,
                 [=](int v, auto access) { return hn::Div(access.load(x + first + v * kLanes), splat(scale)); });
  }
}

}  // namespace ortolan::ORTOLAN_TARGET
