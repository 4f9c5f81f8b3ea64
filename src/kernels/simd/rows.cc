// Kernels that look at a whole row or column.
#include "kernels/simd/math.h"
#include "kernels/simd/reducers.h"
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

/// A maximum that may lose a NaN, which is enough for softmax: the NaN comes back through the sum.
struct QuickMaxReducer {
  static constexpr float kNeutral = -kInfinity;
  static HWY_INLINE Vec merge(Vec a, Vec b) { return hn::Max(a, b); }
  static HWY_INLINE Vec add(Vec total, Vec x) { return hn::Max(total, x); }
  static HWY_INLINE float across_lanes(Vec total) { return hn::ReduceMax(kTag, total); }
};

/// Leaves e^(logit - largest logit) in `to` and returns their sum. Those below e^cutoff become 0.
template <class Logit>
HWY_INLINE float exponentiate(int64_t count, float cutoff, const Logit& logit, float* to) {
  const Vec largest = splat(reduce<QuickMaxReducer>(count, logit));
  return reduce<SumReducer>(count, [&](int64_t i, auto access) {
    const Vec shifted = hn::Sub(logit(i, access), largest);
    const Vec weight = hn::IfThenZeroElse(hn::Lt(shifted, splat(cutoff)), exp_in_range(shifted));
    access.store(weight, to + i);
    return weight;
  });
}

HWY_INLINE float exponentiate_row(const SoftmaxRows& rows, int64_t row, float* to) {
  // Denormals are slow. Weights that go on into a product are cut earlier, so that its terms stay normal too.
  const float cutoff = rows.row_factors != nullptr ? -60 : -87;
  const int64_t count = rows.out.columns;
  const float* x = rows.x.data + row * rows.x.row_stride;
  if (rows.mask.data != nullptr || rows.scale != 1) {
    const Vec scale = splat(rows.scale);
    const float* mask = rows.mask.data == nullptr ? nullptr : rows.mask.data + row * rows.mask.row_stride;
    const bool mask_varies = mask != nullptr && rows.mask.column_stride != 0;
    const Vec uniform_mask = splat(mask == nullptr ? 0 : *mask);
    for_each_vector(0, count, [&](int64_t i, auto access) {
      access.store(hn::MulAdd(access.load(x + i), scale, mask_varies ? access.load(mask + i) : uniform_mask), to + i);
    });
    x = to;
  }
  return exponentiate(count, cutoff, [&](int64_t i, auto access) { return access.load(x + i); }, to);
}

HWY_INLINE void log_softmax(const float* x, int64_t count, float* to) {
  const auto logit = [&](int64_t i, auto access) { return access.load(x + i); };
  const Vec largest = splat(reduce<QuickMaxReducer>(count, logit));
  const Vec log_total = splat(__builtin_logf(exponentiate(count, -60, logit, to)));
  for_each_vector(0, count, [&](int64_t i, auto access) {
    access.store(hn::Sub(hn::Sub(logit(i, access), largest), log_total), to + i);
  });
}

template <class Reducer, int Vectors, class Access>
HWY_INLINE void reduce_column_strip(const float* x, int64_t stride, int64_t rows, Access access, float* out) {
  Vec totals[Vectors];
  unrolled<Vectors>([&](int v) { totals[v] = splat(Reducer::kNeutral); });
  for (int64_t row = 0; row < rows;) {
    Vec runs[Vectors];
    unrolled<Vectors>([&](int v) { runs[v] = splat(Reducer::kNeutral); });
    for (const int64_t last = smaller(rows, row + kRunLength); row < last; ++row) {
      unrolled<Vectors>([&](int v) { runs[v] = Reducer::add(runs[v], access.load(x + row * stride + v * kLanes)); });
    }
    unrolled<Vectors>([&](int v) { totals[v] = Reducer::merge(totals[v], runs[v]); });
  }
  unrolled<Vectors>([&](int v) { access.store(totals[v], out + v * kLanes); });
}

}  // namespace

HWY_FLATTEN void softmax(const SoftmaxRows& arguments) {
  const SoftmaxRows rows = arguments;
  for (int64_t row = 0; row < rows.out.rows; ++row) {
    float* to = rows.out.data + row * rows.out.row_stride;
    if (rows.gives_logarithms) {
      log_softmax(rows.x.data + row * rows.x.row_stride, rows.out.columns, to);
      continue;
    }
    float factor = 1 / exponentiate_row(rows, row, to);
    if (rows.zeroes_nan_rows && __builtin_isnan(factor)) {
      __builtin_memset(to, 0, rows.out.columns * sizeof(float));
      factor = 1;
    }
    if (rows.row_factors != nullptr) {
      rows.row_factors[row] = factor;
      continue;
    }
    for_each_vector(0, rows.out.columns,
                    [&](int64_t i, auto access) { access.store(hn::Mul(access.load(to + i), splat(factor)), to + i); });
  }
}

HWY_FLATTEN void normalize(const NormalizeRows& arguments) {
  const NormalizeRows rows = arguments;
  const int64_t count = rows.out.columns;
  const auto mean_of = [&](auto reducer, const auto& element) {
    return reduce<decltype(reducer)>(count, element) / static_cast<float>(count);
  };
  for (int64_t row = 0; row < rows.out.rows; ++row) {
    const float* x = rows.x.data + row * rows.x.row_stride;
    float* to = rows.out.data + row * rows.out.row_stride;

    // The mean is subtracted before squaring: the mean of squares less the squared mean would cancel.
    const auto element = [&](int64_t i, auto access) { return access.load(x + i); };
    const float mean = rows.subtracts_mean ? mean_of(SumReducer{}, element) : 0;
    const auto centred = [&](int64_t i, auto access) { return hn::Sub(access.load(x + i), splat(mean)); };
    const float inverse_deviation = 1 / __builtin_sqrtf(mean_of(SquaresReducer{}, centred) + rows.epsilon);

    for_each_vector(0, count, [&](int64_t i, auto access) {
      Vec y = hn::Mul(centred(i, access), splat(inverse_deviation));
      if (rows.scale != nullptr) y = hn::Mul(y, access.load(rows.scale + i));
      if (rows.bias != nullptr) y = hn::Add(y, access.load(rows.bias + i));
      access.store(y, to + i);
    });
    if (rows.means != nullptr) rows.means[row] = mean;
    if (rows.inverse_deviations != nullptr) rows.inverse_deviations[row] = inverse_deviation;
  }
}

HWY_FLATTEN void reduce_rows(Reduction reduction, const Operand& x, int64_t rows, int64_t columns, float* out) {
  with_reducer(reduction, [&]<class Reducer>(Reducer) {
    for (int64_t row = 0; row < rows; ++row) {
      const float* start = x.data + row * x.row_stride;
      out[row] = reduce<Reducer>(columns, [&](int64_t i, auto access) { return access.load(start + i); });
    }
  });
}

HWY_FLATTEN void reduce_columns(Reduction reduction, const Operand& x, int64_t rows, int64_t columns, float* out) {
  constexpr int kStrip = 4;
  with_reducer(reduction, [&]<class Reducer>(Reducer) {
    int64_t column = 0;
    for (; column + kStrip * kLanes <= columns; column += kStrip * kLanes) {
      reduce_column_strip<Reducer, kStrip>(x.data + column, x.row_stride, rows, Whole{}, out + column);
    }
    for_each_vector(column, columns, [&](int64_t i, auto access) {
      reduce_column_strip<Reducer, 1>(x.data + i, x.row_stride, rows, access, out + i);
    });
  });
}

}  // namespace ortolan::ORTOLAN_TARGET
