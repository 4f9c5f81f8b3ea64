#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

/// Transposes 4 x kLanes: lane block j of vector i is loaded from row 4j + i, and each block is then transposed alone.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D tag, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, load_blocks(half, from + hn::MaxLanes(half) * stride, stride),
                       load_blocks(half, from, stride));
  }
}

HWY_INLINE void transpose_tile(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  Vec in[4];
  unrolled<4>([&](int i) { in[i] = load_blocks(kTag, from + i * from_stride, from_stride); });
  const Vec even_low = hn::InterleaveLower(kTag, in[0], in[2]);
  const Vec odd_low = hn::InterleaveLower(kTag, in[1], in[3]);
  const Vec even_high = hn::InterleaveUpper(kTag, in[0], in[2]);
  const Vec odd_high = hn::InterleaveUpper(kTag, in[1], in[3]);
  Whole::store(hn::InterleaveLower(kTag, even_low, odd_low), to);
  Whole::store(hn::InterleaveUpper(kTag, even_low, odd_low), to + to_stride);
  Whole::store(hn::InterleaveLower(kTag, even_high, odd_high), to + 2 * to_stride);
  Whole::store(hn::InterleaveUpper(kTag, even_high, odd_high), to + 3 * to_stride);
}

/// The planes of a picture become pixels.
template <int Planes>
HWY_INLINE void interleave(const float* from, int64_t stride, int64_t count, float* to) {
  for (int64_t i = 0; i < count; i += kLanes) {
    Vec in[Planes];
    unrolled<Planes>([&](int plane) { in[plane] = Whole::load(from + plane * stride + i); });
    if constexpr (Planes == 2) hn::StoreInterleaved2(in[0], in[1], kTag, to + Planes * i);
    if constexpr (Planes == 3) hn::StoreInterleaved3(in[0], in[1], in[2], kTag, to + Planes * i);
    if constexpr (Planes == 4) hn::StoreInterleaved4(in[0], in[1], in[2], in[3], kTag, to + Planes * i);
  }
}

}  // namespace

HWY_FLATTEN void transpose(const float* from, int64_t from_stride, const Block& block) {
  const Block out = block;
  if (out.rows >= 4 && out.columns >= kLanes) {
    // The last tiles overlap those before them.
    for (int64_t next_row = 0; next_row < out.rows; next_row += 4) {
      const int64_t row = smaller(next_row, out.rows - 4);
      for (int64_t next = 0; next < out.columns; next += kLanes) {
        const int64_t column = smaller(next, out.columns - kLanes);
        float* to = out.data + row * out.row_stride + column;
        transpose_tile(from + column * from_stride + row, from_stride, to, out.row_stride);
      }
    }
    return;
  }

  int64_t done_rows = 0;
  if (out.columns >= 2 && out.columns <= 4 && out.row_stride == out.columns) {
    done_rows = out.rows / kLanes * kLanes;
    if (out.columns == 2) interleave<2>(from, from_stride, done_rows, out.data);
    if (out.columns == 3) interleave<3>(from, from_stride, done_rows, out.data);
    if (out.columns == 4) interleave<4>(from, from_stride, done_rows, out.data);
  }
  for (int64_t row = done_rows; row < out.rows; ++row) {
    for (int64_t column = 0; column < out.columns; ++column) {
      __builtin_memcpy(out.data + row * out.row_stride + column, from + column * from_stride + row, sizeof(float));
    }
  }
}

}  // namespace ortolan::ORTOLAN_TARGET
