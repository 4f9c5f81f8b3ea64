// Convolution of a picture's few planes, in which neighbouring pixels are neighbours in memory.
#include "kernels/simd/strided_tile.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

template <int Stride, int Vectors>
HWY_NOINLINE HWY_FLATTEN void convolve_pixels(const PlanarRow& job) {
  constexpr int kPixels = kStridedRows<Vectors>;
  static_assert(kPixels <= PlanarRow::kFewestPixels);
  for (int64_t next = 0; next < job.out.rows; next += kPixels) {
    const int64_t pixel = smaller(next, job.out.rows - kPixels);  // The last tile overlaps the one before it.
    TileSums<kPixels, Vectors> sums;
    sums.clear();
    const float* b = job.panel;
    for (const int64_t *offset = job.offsets, *end = offset + job.depth; offset < end; ++offset)
      add_products<Stride>(sums, job.corner + pixel * Stride + *offset, b);
    sums.store(job.finish, job.out, pixel);
  }
}

}  // namespace

void convolve_planar_row(const PlanarRow& row) {
  with_constant<kPanelVectors>(whole_vectors(row.out.columns) / kLanes, [&]<int Vectors>() {
    row.stride == 1 ? convolve_pixels<1, Vectors>(row) : convolve_pixels<2, Vectors>(row);
  });
}

}  // namespace ortolan::ORTOLAN_TARGET
