// Kernels that look at a whole row or column.
#include "kernels/simd/math.h"
#include "kernels/simd/reducers.h"
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr int64_t kRowsTogether = 8;

/// A maximum that may lose a NaN, which is enough for softmax: the NaN comes back through the sum.
struct QuickMaxReducer {
  static constexpr float kNeutral = -kInfinity;
  static HWY_INLINE Vec merge(Vec a, Vec b) { return hn::Max(a, b); }
  static HWY_INLINE Vec add(Vec total, Vec x) { return hn::Max(total, x); }
  static HWY_INLINE float across_lanes(Vec total) { return hn::ReduceMax(kTag, total); }
};

/// Leaves e^(scale (x - largest)) in `to` and returns their sum. Those below e^cutoff become 0.
HWY_INLINE float exponentiate(const float* x, int64_t count, float largest, float scale, float cutoff, float* to) {
  return reduce<SumReducer>(count, [&](int64_t i, auto access) {
    const Vec exponent = hn::Mul(hn::Sub(access.load(x + i), splat(largest)), splat(scale));
    const Vec weight = hn::IfThenZeroElse(hn::Lt(exponent, splat(cutoff)), exp_in_range(exponent));
    access.store(weight, to + i);
    return weight;
  });
}

HWY_INLINE float largest_of(const float* x, int64_t count) {
  return reduce<QuickMaxReducer>(count, [&](int64_t i, auto access) { return access.load(x + i); });
}

/// Stores a row's logits in `to`, and returns the largest.
HWY_INLINE float make_logits(const SoftmaxRows& rows, int64_t row, float* to) {
  const float* x = rows.x.data + row * rows.x.row_stride;
  const float* mask = rows.mask.data == nullptr ? nullptr : rows.mask.data + row * rows.mask.row_stride;
  const bool mask_varies = mask != nullptr && rows.mask.column_stride != 0;
  const Vec uniform_mask = splat(mask == nullptr ? 0 : *mask);
  return reduce<QuickMaxReducer>(rows.out.columns, [&](int64_t i, auto access) {
    const Vec logit =
        hn::MulAdd(access.load(x + i), splat(rows.scale), mask_varies ? access.load(mask + i) : uniform_mask);
    access.store(logit, to + i);
    return logit;
  });
}

/// Each row is a long chain of dependent steps, so a few short ones go through each step together.
HWY_INLINE void softmax_of_some(const SoftmaxRows& rows, int64_t first, int64_t last) {
  const int64_t count = rows.out.columns;
  const auto in = [&](int64_t row) { return rows.x.data + row * rows.x.row_stride; };
  const auto out = [&](int64_t row) { return rows.out.data + row * rows.out.row_stride; };
  // Denormals are slow. Weights that go on into a product are cut earlier, so that its terms stay normal too.
  const float cutoff = rows.row_factors != nullptr ? -60 : -87;
  const bool scales_late = rows.mask.data == nullptr && rows.scale > 0 && rows.scale <= 1;

  float largest[kRowsTogether];
  float totals[kRowsTogether];
  for (int64_t row = first; row < last; ++row)
    largest[row - first] = scales_late ? largest_of(in(row), count) : make_logits(rows, row, out(row));
  for (int64_t row = first; row < last; ++row)
    totals[row - first] = exponentiate(scales_late ? in(row) : out(row), count, largest[row - first],
                                       scales_late ? rows.scale : 1, cutoff, out(row));
  for (int64_t row = first; row < last; ++row) {
    float* to = out(row);
    float factor = 1 / totals[row - first];
    if (rows.zeroes_nan_rows && __builtin_isnan(factor)) {
      __builtin_memset(to, 0, count * sizeof(float));
      factor = 1;
    }
    if (rows.row_factors != nullptr) {
      rows.row_factors[row] = factor;
    } else {
      for_each_vector(
          0, count, [&](int64_t i, auto access) { access.store(hn::Mul(access.load(to + i), splat(factor)), to + i); });
    }
  }
}

HWY_INLINE void log_softmax(const float* x, int64_t count, float* to) {
  const float largest = largest_of(x, count);
  const Vec log_total = splat(__builtin_logf(exponentiate(x, count, largest, 1, -60, to)));
  for_each_vector(0, count, [&](int64_t i, auto access) {
    access.store(hn::Sub(hn::Sub(access.load(x + i), splat(largest)), log_total), to + i);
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
  if (rows.gives_logarithms) {
    for (int64_t row = 0; row < rows.out.rows; ++row)
      log_softmax(rows.x.data + row * rows.x.row_stride, rows.out.columns, rows.out.data + row * rows.out.row_stride);
    return;
  }
  const int64_t together = rows.out.columns <= 512 ? kRowsTogether : 1;
  for (int64_t row = 0; row < rows.out.rows; row += together)
    softmax_of_some(rows, row, smaller(row + together, rows.out.rows));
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
