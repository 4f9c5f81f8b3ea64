// The matrix products between Winograd's transforms.
#include "kernels/simd/strided_tile.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr int64_t kTileStride = WinogradTiles::kBankPoints * kLanes;

/// Some tiles at one point, times one panel.
template <int Rows, int Vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tiles(const WinogradProduct& product, const float* a, const float* b, float* out,
                                             Prefetcher& prefetcher) {
  const WinogradTiles& inputs = product.inputs;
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
  const int64_t out_stride = product.products.vector_stride;
  const auto stored = [=](int r, int64_t column) { return out + column / kLanes * out_stride + r * kTileStride; };
  if (product.accumulates)
    sums.for_each([&](Vec& sum, int r, int64_t column) { sum = hn::Add(sum, Whole::load(stored(r, column))); });
  sums.for_each([&](Vec& sum, int r, int64_t column) { Whole::store(sum, stored(r, column)); });
}

/// How the tiles of a block are cut into register tiles.
template <int Vectors>
HWY_INLINE int part_count(const WinogradTiles& tiles) {
  return (static_cast<int>(tiles.count) + kStridedRows<Vectors> - 1) / kStridedRows<Vectors>;
}

template <int Vectors>
HWY_INLINE void multiply_point(const WinogradProduct& product, const float* a, const float* b, float* out,
                               Prefetcher prefetcher) {
  const auto tiles = static_cast<int>(product.inputs.count);
  const int parts = part_count<Vectors>(product.inputs);
  const int height = (tiles + parts - 1) / parts;
  for (int64_t tile = 0; tile < tiles; tile += height) {
    with_constant<kStridedRows<Vectors>>(smaller(height, tiles - tile), [&]<int Rows>() {
      multiply_tiles<Rows, Vectors>(product, a + tile * kTileStride, b, out + tile * kTileStride, prefetcher);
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

void winograd_multiply(const WinogradProduct& product) {
  const WinogradTiles& inputs = product.inputs;
  const WinogradTiles& products = product.products;
  const float* weights = product.weights;
  const auto& [vertical, horizontal] = kWinogradForms[inputs.form];
  const int64_t vectors = whole_vectors(products.channels) / kLanes;
  const int64_t weight_count =
      int64_t{product.last_row - product.first_row} * horizontal.filter_values * inputs.channels * vectors * kLanes;
  const float upcoming_share = static_cast<float>(product.upcoming_floats) / static_cast<float>(weight_count);
  const auto in_upcoming = [=](int64_t floats) {
    return static_cast<int64_t>(static_cast<float>(floats) * upcoming_share);
  };

  const auto multiply_by = [&]<int Vectors>(int value_y, int value_x, float* out) {
    const Prefetcher prefetcher(product.upcoming + in_upcoming(weights - product.weights),
                                in_upcoming(4 * kLanes * sizeof(float)), part_count<Vectors>(inputs));
    for_each_point_of(vertical, value_y, [&](int y) {
      for_each_point_of(horizontal, value_x, [&](int x) {
        const int point = y * horizontal.inputs + x;
        const int64_t offset =
            point / WinogradTiles::kBankPoints * inputs.bank_stride + point % WinogradTiles::kBankPoints * kLanes;
        multiply_point<Vectors>(product, inputs.data + offset, weights, out + offset, prefetcher);
      });
    });
    weights += inputs.channels * Vectors * kLanes;
  };
  for (int y = product.first_row; y < product.last_row; ++y) {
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
