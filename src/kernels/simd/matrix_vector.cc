// Products of a vector and a matrix that is read where it lies, for when it is used too few times to repay packing.
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

// Enough independent sums to keep two FMA units busy.
constexpr int kChains = 8;

template <int Rows>
HWY_INLINE void dot_some_rows(const float* x, const float* rows, int64_t stride, int64_t columns, float* out) {
  Vec sums[Rows];
  unrolled<Rows>([&](int r) { sums[r] = splat(0); });
  for_each_vector(0, columns, [&](int64_t column, auto access) {
    const Vec value = access.load(x + column);
    unrolled<Rows>([&](int r) { sums[r] = hn::MulAdd(value, access.load(rows + r * stride + column), sums[r]); });
  });
  unrolled<Rows>([&](int r) { out[r] = hn::ReduceSum(kTag, sums[r]); });
}

template <int Vectors, class Access>
HWY_INLINE void mix_some_columns(const float* weights, const float* first, int64_t stride, int64_t rows, float* out,
                                 Access access) {
  Vec sums[Vectors];
  unrolled<Vectors>([&](int v) { sums[v] = splat(0); });
  for (int64_t row = 0; row < rows; ++row, first += stride) {
    const Vec weight = splat(weights[row]);
    unrolled<Vectors>([&](int v) { sums[v] = hn::MulAdd(weight, access.load(first + v * kLanes), sums[v]); });
  }
  unrolled<Vectors>([&](int v) { access.store(sums[v], out + v * kLanes); });
}

}  // namespace

HWY_FLATTEN void dot_rows(const float* x, const Operand& matrix, int64_t rows, int64_t columns, float* out) {
  const int64_t stride = matrix.row_stride;
  int64_t row = 0;
  for (; row + kChains <= rows; row += kChains)
    dot_some_rows<kChains>(x, matrix.data + row * stride, stride, columns, out + row);
  for (; row < rows; ++row) dot_some_rows<1>(x, matrix.data + row * stride, stride, columns, out + row);
}

HWY_FLATTEN void mix_rows(const float* weights, const Operand& matrix, int64_t rows, int64_t columns, float* out) {
  constexpr int kVectors = kLanes < 16 ? kChains : kChains / 2;  // Heads are seldom narrower than 64.
  int64_t column = 0;
  for (; column + kVectors * kLanes <= columns; column += kVectors * kLanes)
    mix_some_columns<kVectors>(weights, matrix.data + column, matrix.row_stride, rows, out + column, Whole{});
  for_each_vector(column, columns, [&](int64_t first, auto access) {
    mix_some_columns<1>(weights, matrix.data + first, matrix.row_stride, rows, out + first, access);
  });
}

}  // namespace ortolan::ORTOLAN_TARGET
