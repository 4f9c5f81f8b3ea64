#include "kernels/winograd.h"

#include "base/integers.h"
#include "kernels/winograd_points.h"

namespace ortolan {
namespace {

// Output channels are multiplied and transformed this many at a time, which bounds the memory of the products.
constexpr int64_t kChunk = 64;

// What a block's transformed tiles may take: about half of a small L2, through which the weights stream as well.
constexpr int64_t kBlockBytes = 256 << 10;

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

/// Room for 36 matrices. An odd number of cache lines between them keeps a tile's 36 values in different sets of L1.
class TileMatrices {
 public:
  TileMatrices(int64_t tiles, int64_t channels)
      : tile_stride_(round_up(channels, kernels().lanes)),
        matrix_stride_((ceil_div(tiles * tile_stride_, kLine) | 1) * kLine),
        memory_(kWinogradMatrices * matrix_stride_) {}

  int64_t tile_stride() const { return tile_stride_; }
  float* matrix(int index) const { return memory_.data() + index * matrix_stride_; }
  WinogradTiles from(int64_t tile, int64_t channels) const {
    return {memory_.data() + tile * tile_stride_, matrix_stride_, tile_stride_, channels};
  }

 private:
  static constexpr int64_t kLine = kAlignment / sizeof(float);

  int64_t tile_stride_;
  int64_t matrix_stride_;
  Scratch<float> memory_;
};

}  // namespace

WinogradFilter::WinogradFilter(const View& weights, Allocator allocate)
    : inputs_(weights.shape[1]), outputs_(weights.shape[0]) {
  memory_ = allocate(kWinogradMatrices * Panels::size(inputs_, outputs_) * sizeof(float));
  constexpr auto kTransform = filter_transform();
  const int64_t panel_width = kernels().panel_width;

  // Packing each tap as a panel first lets the transform run on long contiguous rows.
  for (int64_t column = 0; column < outputs_; column += panel_width) {
    const int64_t width = std::min(panel_width, outputs_ - column);
    const int64_t size = inputs_ * round_up(width, kernels().lanes);
    const Scratch<float> taps(9 * size);
    const Scratch<float> half_done(3 * size);
    Filter::pack_channels(weights, {column, column + width}, taps.data());
    for (int y = 0; y < kWinogradIn; ++y) {
      combine(kTransform[y], taps.data(), 3 * size, 3 * size, half_done.data());
      for (int x = 0; x < kWinogradIn; ++x) {
        float* panel = panels(column / kChunk * kChunk, y * kWinogradIn + x).at(0, column % kChunk);
        combine(kTransform[x], half_done.data(), size, size, panel);
      }
    }
  }
}

Panels WinogradFilter::panels(int64_t first, int matrix) const {
  const int64_t columns = std::min(kChunk, outputs_ - first);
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
      : filter_(filter),
        image_(image),
        window_(window),
        direct_(direct),
        out_(out),
        tiling_{{kWinogradIn, kWinogradIn},
                {kWinogradOut, kWinogradOut},
                {1, 1},
                window.pads,
                {ceil_div(window.output[0], kWinogradOut), ceil_div(window.output[1], kWinogradOut)}} {}

  void compute(const BlockRange& block) const {
    const PaddingPixel zeros(filter_.inputs_, 0.0f);
    const TileMatrices inputs(block.rows, filter_.inputs_);
    kernels().winograd_input(TapTable(tiling_, image_, zeros.data(), block.row, block.rows).taps(), block.rows,
                             inputs.from(0, filter_.inputs_));

    const TileMatrices products(block.rows, std::min(kChunk, block.columns));
    for (int64_t channel = block.column; channel < block.column + block.columns; channel += kChunk) {
      multiply(inputs, products, block.rows, channel);
      for (int64_t done = 0; done < block.rows;) {
        const int64_t tile = block.row + done;
        const int64_t count = std::min(block.rows - done, tiling_.output[1] - tile % tiling_.output[1]);
        write_tile_row(products.from(done, filter_.panels(channel, 0).columns), tile, count, channel);
        done += count;
      }
    }
  }

 private:
  void multiply(const TileMatrices& inputs, const TileMatrices& products, int64_t tiles, int64_t channel) const {
    const Kernels& simd = kernels();
    const Panels first = filter_.panels(channel, 0);
    const int64_t columns = round_up(first.columns, simd.lanes);
    PanelProduct product{};
    product.a_stride = inputs.tile_stride();
    product.taps.count = 1;
    product.depth = first.depth;
    product.upcoming = first.data;  // A chunk's panels follow one another, in the order of this loop.
    for (int matrix = 0; matrix < kWinogradMatrices; ++matrix) {
      product.a = inputs.matrix(matrix);
      for (int64_t column = 0; column < columns; column += simd.panel_width) {
        const int64_t width = std::min(simd.panel_width, columns - column);
        product.panel = std::exchange(product.upcoming, product.upcoming + width * first.depth);
        product.out = {products.matrix(matrix) + column, products.tile_stride(), tiles, width};
        simd.multiply_panel(product);
      }
    }
  }

  /// Writes `count` tiles that lie side by side.
  void write_tile_row(WinogradTiles products, int64_t first_tile, int64_t count, int64_t channel) const {
    const int64_t height = window_.output[0];
    const int64_t width = window_.output[1];
    const int64_t tile_row = first_tile / tiling_.output[1];
    const int64_t y = tile_row % tiling_.output[0] * kWinogradOut;
    const int64_t first_x = first_tile % tiling_.output[1] * kWinogradOut;
    const int64_t last_x = std::min(width, first_x + count * kWinogradOut);
    const int64_t row_start = (tile_row / tiling_.output[0] * height + y) * width;
    const auto rows = static_cast<int>(std::min<int64_t>(kWinogradOut, height - y));

    for (int64_t x = first_x; x < last_x; x += kWinogradOut) {
      const auto columns = static_cast<int>(std::min<int64_t>(kWinogradOut, width - x));
      const Block corner = out_.block(row_start + x, 1, channel, products.channels);
      const WinogradOutput tile{corner.data, corner.row_stride, width,
                                rows,        columns,           out_.finish_at(row_start + x, channel)};
      if (!kernels().winograd_output(products, tile)) {
        for (int row = 0; row < rows; ++row) redo({row_start + row * width + x, columns, channel, products.channels});
      }
      products.transformed += products.tile_stride;
    }
    for (int row = 0; row < rows; ++row) {
      out_.complete(row_start + row * width + first_x, last_x - first_x, channel, products.channels);
    }
  }

  void redo(const BlockRange& pixels) const {
    const PaddingPixel zeros(filter_.inputs_, 0.0f);
    const TapTable table(window_, image_, zeros.data(), pixels.row, pixels.rows);
    multiply_block(LeftRows::windowed(table.taps(), filter_.inputs_), direct_.panels(0), out_.without_rest(), pixels);
  }

  const WinogradFilter& filter_;
  const View& image_;
  const Window& window_;
  const Filter& direct_;
  const Destination& out_;
  Window tiling_;
};

void WinogradFilter::convolve(Threads threads, const View& image, const Window& window, const Filter& direct,
                              const Destination& out) const {
  const int64_t tiles = tile_count(window, image.shape[0]);
  if (tiles == 0) return;
  const auto weights = static_cast<double>(kWinogradMatrices * inputs_ * outputs_);
  threads = threads.for_cycles(cycles_of_products(weights * static_cast<double>(tiles)));

  // Every block reads all the weights, so with many channels a block outgrows L2 rather than shrink further.
  constexpr int64_t kFewestTiles = 3 * kTileRows;
  const int64_t bytes_per_tile = kWinogradMatrices * (inputs_ + std::min(kChunk, outputs_)) * int64_t{sizeof(float)};
  const int64_t most_tiles = std::max(kFewestTiles, kBlockBytes / bytes_per_tile / kTileRows * kTileRows);
  const int64_t row_tiles = ceil_div(tiles, kTileRows);
  const int64_t chunks = ceil_div(outputs_, kChunk);

  // Splitting the channels repeats the input transform, so it is only for when the tiles do not go round.
  int64_t down = ceil_div(tiles, most_tiles);
  const int64_t across = down >= threads.size() ? 1 : std::min<int64_t>(chunks, threads.size());
  down = std::min(row_tiles, round_up(down, ceil_div(threads.size(), across)));

  const Job job(*this, image, window, direct, out);
  threads.for_each(down * across, [&](int64_t task) {
    const auto [tile, tile_end] = share(task % down, down, tiles, kTileRows);
    const auto [channel, channel_end] = share(task / down, across, outputs_, kChunk);
    job.compute({tile, tile_end - tile, channel, channel_end - channel});
  });
}

}  // namespace ortolan
