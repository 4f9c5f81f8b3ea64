// The matrix products between Winograd's transforms.
#include "kernels/simd/strided_tile.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr int64_t kTileStride = WinogradTiles::kBankPoints * kLanes;

/// Some tiles at one point, times one panel.
template <int Rows, int Vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tiles(const float* a, const WinogradTiles& inputs, const float* b, float* out,
                                             int64_t out_stride, Prefetcher& prefetcher) {
  constexpr int kSteps = 4;
  TileSums<Rows, Vectors> sums;
  sums.clear();
  Prefetcher local = prefetcher;
  for (int64_t left = inputs.channels; left > 0; left -= kLanes, a += inputs.vector_stride) {
    const float* lane = a;
    const float* end = a + smaller(left, kLanes);
    for (; lane + kSteps <= end; lane += kSteps) {
      unrolled<kSteps>([&](int64_t step) {
        if (step * Vectors * kLanes % (4 * kLanes) < Vectors * kLanes) local.advance();
        add_products<kTileStride>(sums, lane + step, b);
      });
    }
    for (; lane < end; ++lane) add_products<kTileStride>(sums, lane, b);
  }
  prefetcher = local;
  unrolled<Vectors>([&](int v) {
    unrolled<Rows>([&](int r) { Whole::store(sums.at[r][v], out + v * out_stride + r * kTileStride); });
  });
}

template <int Vectors>
HWY_INLINE void multiply_point(const float* a, const WinogradTiles& inputs, const float* b, float* out,
                               int64_t out_stride) {
  constexpr int kMostRows = kStridedRows<Vectors>;
  const auto tiles = static_cast<int>(inputs.count);
  const int parts = (tiles + kMostRows - 1) / kMostRows;
  const int height = (tiles + parts - 1) / parts;
  Prefetcher prefetcher(b + inputs.channels * Vectors * kLanes, 4 * kLanes * sizeof(float), parts);
  for (int64_t tile = 0; tile < tiles; tile += height) {
    with_constant<kMostRows>(smaller(height, tiles - tile), [&]<int Rows>() {
      multiply_tiles<Rows, Vectors>(a + tile * kTileStride, inputs, b, out + tile * kTileStride, out_stride,
                                    prefetcher);
    });
  }
}

/// Calls `body(point)` for each point along an axis that is multiplied by that one of the filter's values.
template <class Body>
HWY_INLINE void for_each_point_of(const WinogradAxis& axis, int value, const Body& body) {
  const int sharing = axis.stride == 1 ? 1 : axis.outputs;  // The first value.
  for (int point = value == 0 ? 0 : value + sharing - 1; point < value + sharing; ++point) body(point);
}

}  // namespace

void winograd_multiply(const WinogradTiles& inputs, const float* weights, const WinogradTiles& products) {
  const auto& [vertical, horizontal] = kWinogradForms[inputs.form];
  const auto multiply_by = [&]<int Vectors>(int value_y, int value_x, float* out) {
    for_each_point_of(vertical, value_y, [&](int y) {
      for_each_point_of(horizontal, value_x, [&](int x) {
        const int point = y * horizontal.inputs + x;
        const int64_t offset =
            point / WinogradTiles::kBankPoints * inputs.bank_stride + point % WinogradTiles::kBankPoints * kLanes;
        multiply_point<Vectors>(inputs.data + offset, inputs, weights, out + offset, products.vector_stride);
      });
    });
    weights += inputs.channels * Vectors * kLanes;
  };
  const int64_t vectors = whole_vectors(products.channels) / kLanes;
  for (int y = 0; y < vertical.filter_values; ++y) {
    for (int x = 0; x < horizontal.filter_values; ++x) {
      for (int64_t first = 0; first < vectors; first += kPanelVectors) {
        with_constant<kPanelVectors>(smaller(kPanelVectors, vectors - first), [&]<int Vectors>() {
          multiply_by.template operator()<Vectors>(y, x, products.data + first * products.vector_stride);
        });
      }
    }
  }
}

}  // namespace ortolan::ORTOLAN_TARGET
