#include "kernels/byte_winograd.h"

#include "base/integers.h"

namespace ortolan {
namespace {

constexpr int64_t kTileSide = 4;

/// The window whose pixels are tiles, and whose taps are the pixels that a tile reads.
Window tiling_of(const Window& window) {
  const Shape tiles{ceil_div(window.output[0], kTileSide), ceil_div(window.output[1], kTileSide)};
  return {{kTileSide + 2, kTileSide + 2}, {kTileSide, kTileSide}, {1, 1}, window.pads, tiles};
}

/// Times are in cycles, as measured with AVX2.
struct ByteTiling {
  ByteTiling(const ByteImage& image, const Window& window, const ByteWeights& weights)
      : tiling(tiling_of(window)), tiles(image.pixels.shape[0] * element_count(tiling.output)) {
    // A block's transformed inputs stay in L2. It needs enough tiles to repay transforming the weights for it.
    constexpr int64_t kBlockBytes = 256 << 10;
    constexpr int64_t kFewestTiles = 16;
    constexpr int64_t kMostTiles = 50;
    const int64_t tile_bytes = WinogradBytes::kPoints * image.channels * 2;
    blocks = ceil_div(tiles, std::clamp(kBlockBytes / tile_bytes, kFewestTiles, kMostTiles));
    const int64_t columns = round_up(weights.columns(), integer_kernels().byte_panel_width);
    const auto filters = static_cast<double>(image.channels * columns);
    cycles = static_cast<double>(tiles) * (1.5 * filters + 8 * static_cast<double>(image.channels + columns)) +
             static_cast<double>(blocks) * 3 * filters;
  }

  Window tiling;
  int64_t tiles;
  int64_t blocks;
  double cycles;
};

/// Passes on the pixels of a block's tiles that lie in the image, a row of neighbouring tiles at a time.
void read_tiles(const Window& window, const Window& tiling, Interval tiles, const Sums& sums, int64_t column,
                SumsReader read) {
  const int64_t count = tiles.last - tiles.first;
  for (int64_t tile = tiles.first; tile < tiles.last;) {
    const int64_t x = tile % tiling.output[1] * kTileSide;
    const int64_t top = tile / tiling.output[1] % tiling.output[0] * kTileSide;
    const int64_t image = tile / element_count(tiling.output);
    const int64_t width = std::min((tiles.last - tile) * kTileSide, window.output[1] - x);
    for (int64_t y = 0; y < std::min(kTileSide, window.output[0] - top); ++y) {
      int32_t* row = sums.data + (y * count + tile - tiles.first) * kTileSide * sums.row_stride;
      read({row, sums.row_stride, width, sums.columns}, (image * window.output[0] + top + y) * window.output[1] + x,
           column);
    }
    tile += ceil_div(width, kTileSide);
  }
}

/// A length of an odd number of cache lines, so that the 36 points do not compete for the same sets.
template <class T>
int64_t staggered(int64_t count) {
  constexpr auto kLine = static_cast<int64_t>(kAlignment / sizeof(T));
  return (ceil_div(count, kLine) | 1) * kLine;
}

}  // namespace

bool byte_winograd_pays(const ByteImage& image, const Window& window, const ByteWeights& weights) {
  constexpr int64_t kLargestExactSum = (1 << 25) - 1;
  const IntegerKernels& simd = integer_kernels();
  const double direct_products_per_cycle = simd.has_dot_product ? 75 : 28;  // Dot products speed up both, unequally.
  const bool fits = window.kernel == Shape{3, 3} && window.strides == Shape{1, 1} && window.dilations == Shape{1, 1} &&
                    image.channels % kQuad == 0 && image.channels >= 2 * simd.lanes;
  if (!fits || weights.largest_sum() > kLargestExactSum) return false;
  const auto pixels = static_cast<double>(image.pixels.shape[0] * element_count(window.output));
  const double products = pixels * static_cast<double>(weights.depth() * weights.columns());
  return ByteTiling(image, window, weights).cycles < products / direct_products_per_cycle;
}

void convolve_by_winograd(Threads threads, const ByteImage& image, const Window& window, const ByteWeights& weights,
                          SumsReader read) {
  const ByteTiling plan(image, window, weights);
  threads = threads.for_cycles(plan.cycles);
  // If the blocks cannot be shared evenly, their columns are cut too, and each part transforms the inputs for itself.
  const int64_t width = integer_kernels().byte_panel_width;
  const int64_t panels = ceil_div(weights.columns(), width);
  const int64_t even_blocks = plan.blocks < threads.size() ? std::max(plan.blocks, threads.size() / panels)
                                                           : round_up(plan.blocks, threads.size());
  const int64_t blocks = std::min(even_blocks, plan.tiles);
  const int64_t parts = std::min(ceil_div(threads.size(), blocks), panels);

  threads.for_each(blocks * parts, [&](int64_t task) {
    const Interval tiles = share(task / parts, blocks, plan.tiles);
    const int64_t count = tiles.last - tiles.first;
    const PaddingPixel padding(image.pixels.shape[1], static_cast<uint8_t>(image.zero_point));
    const TapTable table(plan.tiling, image.pixels, padding.data(), tiles.first, count);
    const int64_t input_stride = staggered<int16_t>(count * image.channels);
    const int64_t product_stride = staggered<int32_t>(count * width);
    const Scratch<int16_t> inputs(WinogradBytes::kPoints * input_stride);
    const Scratch<int32_t> transformed(WinogradBytes::kPoints * WinogradBytes::kWeightStride);
    const Scratch<int32_t> products(WinogradBytes::kPoints * product_stride);
    const Scratch<int32_t> sums(count * kTileSide * kTileSide * width);
    WinogradBytes job{.taps = table.taps(image.first_channel),
                      .tile_count = count,
                      .channels = image.channels,
                      .is_signed = image.pixels.type == DataType::Int8,
                      .zero_point = image.zero_point,
                      .inputs = inputs.data(),
                      .input_stride = input_stride,
                      .weights = transformed.data(),
                      .products = products.data(),
                      .product_stride = product_stride,
                      .out = sums.data()};
    integer_kernels().winograd_input(job);

    const Interval columns = share(task % parts, parts, weights.columns(), width);
    for (int64_t column = columns.first; column < columns.last; column += width) {
      job.panel = weights.panel(column);
      job.zero_points = weights.zero_points() + column;
      integer_kernels().winograd_panel(job);
      read_tiles(window, plan.tiling, tiles, {sums.data(), width, 0, std::min(width, columns.last - column)}, column,
                 read);
    }
  });
}

}  // namespace ortolan
