#include "kernels/winograd.h"

#include <bit>

#include "base/integers.h"
#include "kernels/copy.h"

namespace ortolan {
namespace {

// Output channels are multiplied and transformed this many at a time, which bounds the memory of the products.
constexpr int64_t kMostChunk = 64;

// What a block's transformed tiles may take: about half of a small L2, through which the weights stream as well.
#define kBlockBytes (int64_t{256} << 10)

/// How three taps combine into the filter's value at each of the six points.
constexpr std::array<std::array<float, 3>, kWinogradIn> filter_transform() {
  const auto row = [](double point, double other) {
    const double scale = 1 / (2 * point * point * (point * point - other * other));
    return std::array{static_cast<float>(scale), static_cast<float>(scale * point),
                      static_cast<float>(scale * point * point)};
  };
  return {{{1, 0, 0},
           row(kNearPoint, kFarPoint),
           row(-kNearPoint, kFarPoint),
           row(kFarPoint, kNearPoint),
           row(-kFarPoint, kNearPoint),
           {0, 0, 1}}};
}

/// `to = factors . (from[0], from[stride], from[2 stride])`, over `count` elements.
void combine(const std::array<float, 3>& factors, const float* from, int64_t stride, int64_t count,
             float* __restrict to) {
  const auto [first, second, third] = factors;
  for (int64_t i = 0; i < count; ++i)
    to[i] = first * from[i] + second * from[stride + i] + third * from[2 * stride + i];
}

int64_t tile_count(const Window& window, int64_t batch) {
  return batch * ceil_div(window.output[0], kWinogradOut) * ceil_div(window.output[1], kWinogradOut);
}

}  // namespace

WinogradFilter::WinogradFilter(const View& weights, Allocator allocate)
    : inputs_(weights.shape[1]), outputs_(weights.shape[0]), chunk_(even_piece(outputs_, kMostChunk, kLineFloats)) {
  memory_ = allocate(kWinogradMatrices * Panels::size(inputs_, outputs_) * sizeof(float));
  constexpr auto kTransform = filter_transform();
  const int64_t panel_width = kernels().panel_width;

  // Packing each tap as a panel first lets the transform run on long contiguous rows.
  for (int64_t column = 0, width = 0; column < outputs_; column += width) {
    width = std::min({panel_width, chunk_ - column % chunk_, outputs_ - column});
    const int64_t size = inputs_ * round_up(width, kernels().lanes);
    const Scratch<float> taps(9 * size);
    const Scratch<float> half_done(3 * size);
    Filter::pack_channels(weights, {column, column + width}, taps.data());
    for (int y = 0; y < kWinogradIn; ++y) {
      combine(kTransform[y], taps.data(), 3 * size, 3 * size, half_done.data());
      for (int x = 0; x < kWinogradIn; ++x) {
        float* panel = panels(column / chunk_ * chunk_, y * kWinogradIn + x).at(0, column % chunk_);
        combine(kTransform[x], half_done.data(), size, size, panel);
      }
    }
  }
}

Panels WinogradFilter::panels(int64_t first, int matrix) const {
  const int64_t columns = std::min(chunk_, outputs_ - first);
  float* chunk = reinterpret_cast<float*>(memory_.get()) + kWinogradMatrices * first * inputs_;
  return {chunk + matrix * inputs_ * round_up(columns, kernels().lanes), inputs_, columns};
}

bool WinogradFilter::pays(const FilterShape& filter, const Window& window, int64_t batch) {
  const Shape ones{1, 1};
  if (window.kernel != Shape{3, 3} || window.strides != ones || window.dilations != ones || filter.groups != 1 ||
      filter.is_narrow()) {
    return false;
  }
  // Cycles for one channel of one tile, and for fetching one weight that no cache holds.
  const auto lanes = static_cast<double>(kernels().lanes);
  const double transform_cycles = 150 / lanes;
  constexpr double kWeightCycles = 0.6;

  const auto inputs = static_cast<double>(filter.inputs);
  const auto outputs = static_cast<double>(round_up(filter.outputs, kernels().lanes));
  const auto products = [&](int64_t matrices, int64_t rows) {
    const double weights = static_cast<double>(matrices) * inputs * outputs;
    return std::max(cycles_of_products(weights * static_cast<double>(rows)), weights * kWeightCycles);
  };
  const int64_t tiles = tile_count(window, batch);
  const double transforms = static_cast<double>(tiles) * (std::max(inputs, lanes) + outputs) * transform_cycles;
  constexpr double kMargin = 1.3;  // The products are short, and the weights take four times the memory.
  return kMargin * (products(kWinogradMatrices, tiles) + transforms) <
         products(9, batch * element_count(window.output));
}

/// One call of convolve().
class WinogradFilter::Job {
 public:
  Job(const WinogradFilter& filter, const View& image, const Window& window, const Filter& direct,
      const Destination& out)
      : filter_(filter), image_(image), window_(window), direct_(direct), out_(out) {}

  void compute(const BlockRange& block) const {
    const int64_t lanes = kernels().lanes;
    const int64_t tile_floats = kWinogradMatrices * lanes;
    const int64_t vector_stride = block.rows * tile_floats + (block.rows % 2 == 0 ? kLineFloats : 0);
    const int64_t input_vectors = ceil_div(filter_.inputs_, lanes);
    const int64_t first_product = filter_.outputs_ <= kernels().panel_width && int64_t{1} ? 0 : input_vectors;
    const Scratch<float> memory(std::max(input_vectors, first_product + filter_.chunk_ / lanes) * vector_stride);
    const WinogradTiles inputs{memory.data(), vector_stride, block.rows, filter_.inputs_};
    const auto part = [&](const WinogradTiles& tiles, const TileRow& row) {
      return WinogradTiles{tiles.data + row.tiles_before * tile_floats, vector_stride,
                           ceil_div(row.width, kWinogradOut), tiles.channels};
    };

    for_each_tile_row(block, [&](const TileRow& row) {
      kernels().winograd_input(plane_of(image_, row.image), row.y - window_.pads[0], row.x - window_.pads[1],
                               part(inputs, row));
    });
    for (int64_t channel = block.column; channel < block.column + block.columns; channel += filter_.chunk_) {
      const Panels weights = filter_.panels(channel, 0);
      const WinogradTiles products{memory.data() + first_product * vector_stride, vector_stride, block.rows,
                                   weights.columns};
      kernels().winograd_multiply(inputs, weights.data, products);
      for_each_tile_row(block, [&](const TileRow& row) { write(part(products, row), row, channel); });
    }
  }

 private:
  /// The output pixels of some tiles that lie side by side.
  struct TileRow {
    int64_t image;
    int64_t y;
    int64_t x;
    int64_t height;
    int64_t width;
    int64_t tiles_before;  // In the block.
  };

  void for_each_tile_row(const BlockRange& block, FunctionRef<void(const TileRow&)> use) const {
    const int64_t height = window_.output[0];
    const int64_t width = window_.output[1];
    const int64_t across = ceil_div(width, kWinogradOut);
    const int64_t down = ceil_div(height, kWinogradOut);
    for (int64_t done = 0; done < block.rows;) {
      const int64_t tile = block.row + done;
      const int64_t count = std::min(block.rows - done, across - tile % across);
      const int64_t y = tile / across % down * kWinogradOut;
      const int64_t x = tile % across * kWinogradOut;
      use({tile / across / down, y, x, std::min<int64_t>(kWinogradOut, height - y),
           std::min(count * kWinogradOut, width - x), done});
      done += count;
    }
  }

  void write(const WinogradTiles& products, const TileRow& row, int64_t channel) const {
    const int64_t width = window_.output[1];
    const int64_t pixel = (row.image * window_.output[0] + row.y) * width + row.x;
    const Block corner = out_.block(pixel, 1, channel, products.channels);
    const uint64_t spoiled = kernels().winograd_output(
        products, {corner.data, corner.row_stride, width, row.height, row.width, out_.finish_at(pixel, channel)});
    for (int64_t y = 0; y < row.height; ++y) {
      for (uint64_t left = spoiled; left != 0; left &= left - 1) {
        const int64_t x = int64_t{std::countr_zero(left)} * kWinogradOut;
        redo(pixel + y * width + x, std::min<int64_t>(kWinogradOut, row.width - x),
             {channel, channel + products.channels});
      }
      out_.complete(pixel + y * width, row.width, channel, products.channels);
    }
  }

  void redo(int64_t pixel, int64_t count, Interval channels) const {
    const PaddingPixel zeros(filter_.inputs_, 0.0f);
    const TapTable table(window_, image_, zeros.data(), pixel, count);

    // A chunk need not start where a direct panel does.
    const int64_t first = channels.first / kernels().panel_width * kernels().panel_width;
    const int64_t last = std::min(round_up(channels.last, kernels().panel_width), filter_.outputs_);
    const Scratch<float> sums(count * filter_.outputs_);
    const Destination plain({sums.data(), filter_.outputs_, count, filter_.outputs_});
    direct_.matrix(0).multiply_block(LeftRows::windowed(table.taps(), filter_.inputs_), plain,
                                     {0, count, first, last - first});
    const int64_t columns = channels.last - channels.first;
    copy_matrix({sums.data() + channels.first, filter_.outputs_, 1}, out_.block(pixel, count, channels.first, columns));
    out_.without_rest().finish(pixel, count, channels.first, columns);
  }

  const WinogradFilter& filter_;
  const View& image_;
  const Window& window_;
  const Filter& direct_;
  const Destination& out_;
};

void WinogradFilter::convolve(Threads threads, const View& image, const Window& window, const Filter& direct,
                              const Destination& out) const {
  const int64_t tiles = tile_count(window, image.shape[0]);
  if (tiles == 0) return;
  const auto weights = static_cast<double>(kWinogradMatrices * inputs_ * outputs_);
  threads = threads.for_cycles(cycles_of_products(weights * static_cast<double>(tiles)));

  // Every block reads all the weights, so with many channels a block outgrows L2 rather than shrink further.
  const int64_t kFewestTiles = int64_t{3} * kTileRows;
  const int64_t bytes_per_tile = kWinogradMatrices * (inputs_ + chunk_) * int64_t{sizeof(float)};
  const int64_t most_tiles =
      std::clamp(kBlockBytes / bytes_per_tile, kFewestTiles, WinogradTiles::kMost) / kTileRows * kTileRows;
  const int64_t row_tiles = ceil_div(tiles, kTileRows);
  const int64_t chunks = ceil_div(outputs_, chunk_);

  // Splitting the channels repeats the input transform, so it is only for when the tiles do not go round.
  int64_t down = ceil_div(tiles, most_tiles);
  const int64_t across = down >= threads.size() ? 1 : std::min<int64_t>(chunks, threads.size());
  down = std::min(row_tiles, round_up(down, ceil_div(threads.size(), across)));

  const Job job(*this, image, window, direct, out);
  threads.for_each(down * across, [&](int64_t task) {
    const auto [tile, tile_end] = share(task % down, down, tiles, kTileRows);
    const auto [channel, channel_end] = share(task / down, across, outputs_, chunk_);
    job.compute({tile, tile_end - tile, channel, channel_end - channel});
  });
}

}  // namespace ortolan
