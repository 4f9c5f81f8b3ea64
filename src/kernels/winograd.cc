#include "kernels/winograd.h"

#include <bit>

#include "base/integers.h"

namespace ortolan {

/// The tiles of one image. A window over one axis gives an image of one row.
struct WinogradTiling {
  WinogradTiling(const WinogradForm& form, const Window& window)
      : height(element_count(window.output, 0, window.rank() - 1)),
        width(window.output.back()),
        down(ceil_div(height, form.vertical.outputs)),
        across(ceil_div(width, form.horizontal.outputs)) {}

  int64_t count() const { return down * across; }

  int64_t height;
  int64_t width;
  int64_t down;
  int64_t across;
};

namespace {

int point_count(const WinogradForm& form) {
  return form.vertical.inputs * form.horizontal.inputs;
}

bool applies(const WinogradForm& form, const Window& window) {
  const size_t rank = form.vertical.inputs == 1 ? 1 : 2;
  return window.kernel == Shape(rank, 3) && window.dilations == Shape(rank, 1) &&
         window.strides == Shape(rank, form.horizontal.stride);
}

bool is_large(const WinogradForm& form) {
  return point_count(form) > point_count(kWinogradForms[0]);
}

/// Transformed weights repay their memory if they are few, or if many tiles use them. The large forms gain little, and
/// only while their weights stay in L2.
bool should_keep_weights(const WinogradForm& form, const FilterShape& filter, int64_t tiles) {
  constexpr int64_t kCachedWeights = 300 << 10;
  constexpr int64_t kWeightsWorthATile = 12 << 10;
  const int64_t most = is_large(form) ? kCachedWeights : std::max(2 * kCachedWeights, tiles * kWeightsWorthATile);
  return value_count(form) * filter.inputs * filter.outputs <= most;
}

/// Every block reads all the weights, so with many channels a block outgrows L2 rather than shrink further.
int64_t most_block_tiles(WinogradMethod method, int64_t inputs, int64_t outputs) {
  constexpr int64_t kBlockBytes = 256 << 10;  // About half of a small L2, through which the weights stream too.
  const int64_t fewest = (method.keeps_weights ? 3 : 8) * kTileRows;
  const int64_t channels = inputs + std::min(outputs, WinogradWeights::kMostChunk);
  const int64_t bytes_per_tile = point_count(kWinogradForms[method.form]) * channels * int64_t{sizeof(float)};
  return std::clamp(kBlockBytes / bytes_per_tile, fewest, WinogradTiles::kMost) / kTileRows * kTileRows;
}

/// How many times quicker a method is expected to be than direct convolution.
double expected_gain(WinogradMethod method, int64_t inputs, int64_t outputs, const Window& window, int64_t batch) {
  const WinogradForm& form = kWinogradForms[method.form];
  const double cycles_per_point = is_large(form) ? 6 : 4;  // To transform a vector of channels.
  constexpr int64_t kTilesWorthTheWeights = 3;  // Their products take as long as fetching or transforming those.
  const int64_t lanes = kernels().lanes;
  const auto products = [&](int64_t rows) {
    return cycles_of_products(static_cast<double>(inputs * round_up(outputs, lanes)) * static_cast<double>(rows));
  };
  const int64_t tiles = batch * WinogradTiling(form, window).count();
  const int64_t blocks = method.keeps_weights ? 1 : ceil_div(tiles, most_block_tiles(method, inputs, outputs));
  const int64_t points = point_count(form);
  const double transforms =
      static_cast<double>(tiles * points * (ceil_div(inputs, lanes) + ceil_div(outputs, lanes))) * cycles_per_point;
  return products(batch * element_count(window.output) * window.tap_count()) /
         (products((tiles + blocks * kTilesWorthTheWeights) * points) + transforms);
}

// The products are short, and direct ones may be paired.
constexpr double kLeastGain = 1.3;

}  // namespace

std::optional<WinogradMethod> WinogradFilter::best_method(const FilterShape& filter, const Window& window,
                                                          int64_t batch) {
  if (filter.groups != 1 || filter.is_narrow() || filter.inputs == 0 || filter.outputs == 0) return std::nullopt;
  std::optional<WinogradMethod> best;
  double gain_to_beat = kLeastGain;
  for (int index = 0; index < kWinogradFormCount; ++index) {
    const WinogradForm& form = kWinogradForms[index];
    if (!applies(form, window)) continue;
    const WinogradMethod method{index, should_keep_weights(form, filter, batch * WinogradTiling(form, window).count())};
    const double gain = expected_gain(method, filter.inputs, filter.outputs, window, batch);
    if (gain <= gain_to_beat || (is_large(form) && !method.keeps_weights)) continue;
    best = method;
    gain_to_beat = 1.1 * gain;  // A larger tile also rounds more, and takes more memory.
  }
  return best;
}

bool WinogradFilter::pays(const Window& window, int64_t batch) const {
  return expected_gain(method_, inputs_, outputs_, window, batch) > kLeastGain;
}

/// One call of convolve().
class WinogradFilter::Job {
 public:
  Job(const WinogradFilter& filter, const View& image, const Window& window, const Destination& out)
      : filter_(filter),
        form_(kWinogradForms[filter.method_.form]),
        tiling_(form_, window),
        image_(image),
        window_(window),
        out_(out) {}

  void compute(const BlockRange& block) const {
    const WinogradWeights& weights = filter_.weights_;
    const int64_t lanes = kernels().lanes;
    const int64_t tile_floats = WinogradTiles::kBankPoints * lanes;
    const int64_t bank_stride = (block.rows | 1) * tile_floats;  // Being odd, these two spread over the sets of L1.
    const int64_t vector_stride = (ceil_div(point_count(form_), WinogradTiles::kBankPoints) | 1) * bank_stride;
    const int64_t input_vectors = ceil_div(filter_.inputs_, lanes);
    const int64_t first_product = weights.multiplies_in_place() ? 0 : input_vectors;
    const Scratch<float> memory(std::max(input_vectors, first_product + weights.chunk() / lanes) * vector_stride);
    const auto tiles_at = [&](int64_t vector, int64_t channels) {
      return WinogradTiles{filter_.method_.form, memory.data() + vector * vector_stride,
                           vector_stride,        bank_stride,
                           block.rows,           channels};
    };
    const auto part = [&](WinogradTiles tiles, const TileRow& row) {
      tiles.data += row.tiles_before * tile_floats;
      tiles.count = ceil_div(row.width, form_.horizontal.outputs);
      return tiles;
    };

    const WinogradTiles inputs = tiles_at(0, filter_.inputs_);
    for_each_tile_row(block, [&](const TileRow& row) {
      const int64_t top = window_.rank() == 1 ? 0 : row.y * form_.vertical.stride - window_.pads[0];
      kernels().winograd_input(plane_of(image_, row.image), top, row.x * form_.horizontal.stride - window_.pads.back(),
                               part(inputs, row));
    });
    for (int64_t channel = block.column; channel < block.column + block.columns; channel += weights.chunk()) {
      const WinogradTiles products = tiles_at(first_product, std::min(weights.chunk(), filter_.outputs_ - channel));
      weights.multiply(inputs, channel, products);
      DirectStrips direct;
      for_each_tile_row(block, [&](const TileRow& row) { write(part(products, row), row, channel, direct); });
    }
  }

 private:
  /// A chunk of the filter, packed only once a tile must be redone.
  using DirectStrips = std::vector<RightMatrix>;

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
    const auto [height, width, down, across] = tiling_;
    const int64_t tile_height = form_.vertical.outputs;
    const int64_t tile_width = form_.horizontal.outputs;
    for (int64_t done = 0; done < block.rows;) {
      const int64_t tile = block.row + done;
      const int64_t count = std::min(block.rows - done, across - tile % across);
      const int64_t y = tile / across % down * tile_height;
      const int64_t x = tile % across * tile_width;
      use({tile / across / down, y, x, std::min(tile_height, height - y), std::min(count * tile_width, width - x),
           done});
      done += count;
    }
  }

  void write(const WinogradTiles& products, const TileRow& row, int64_t channel, DirectStrips& direct) const {
    const int64_t width = tiling_.width;
    const int64_t tile_width = form_.horizontal.outputs;
    const int64_t pixel = (row.image * tiling_.height + row.y) * width + row.x;
    const Block corner = out_.block(pixel, 1, channel, products.channels);
    const uint64_t spoiled = kernels().winograd_output(
        products, {corner.data, corner.row_stride, width, row.height, row.width, out_.finish_at(pixel, channel)});
    for (int64_t y = 0; y < row.height; ++y) {
      for (uint64_t left = spoiled; left != 0; left &= left - 1) {
        const int64_t x = std::countr_zero(left) * tile_width;
        redo(pixel + y * width + x, std::min(tile_width, row.width - x), {channel, channel + products.channels},
             direct);
      }
      out_.complete(pixel + y * width, row.width, channel, products.channels);
    }
  }

  void redo(int64_t pixel, int64_t count, Interval channels, DirectStrips& direct) const {
    const PaddingPixel zeros(filter_.inputs_, 0.0f);
    const TapTable table(window_, image_, zeros.data(), pixel, count);
    for (int64_t first = channels.first, strip = 0; first < channels.last; ++strip) {
      if (strip == std::ssize(direct)) direct.push_back(filter_.weights_.direct_strip(first));
      const int64_t columns = std::min(WinogradWeights::strip_width(), channels.last - first);
      direct[strip].multiply_block(LeftRows::windowed(table.taps(), filter_.inputs_),
                                   out_.without_rest().part(pixel, count, first, columns), {0, count, 0, columns});
      first += columns;
    }
  }

  const WinogradFilter& filter_;
  const WinogradForm& form_;
  WinogradTiling tiling_;
  const View& image_;
  const Window& window_;
  const Destination& out_;
};

void WinogradFilter::convolve(Threads threads, const View& image, const Window& window, const Destination& out) const {
  const WinogradTiling tiling(kWinogradForms[method_.form], window);
  const int64_t points = point_count(kWinogradForms[method_.form]);
  const int64_t tiles = image.shape[0] * tiling.count();
  if (tiles == 0) return;
  const auto weights = static_cast<double>(points * inputs_ * outputs_);
  threads = threads.for_cycles(cycles_of_products(weights * static_cast<double>(tiles)));

  const int64_t most_tiles = most_block_tiles(method_, inputs_, outputs_);
  const int64_t row_tiles = ceil_div(tiles, kTileRows);
  const int64_t chunks = ceil_div(outputs_, weights_.chunk());

  // Splitting the channels repeats the input transform, so it is only for when the tiles do not go round.
  int64_t down = ceil_div(tiles, most_tiles);
  const int64_t across = down >= threads.size() ? 1 : std::min<int64_t>(chunks, threads.size());
  down = std::min(row_tiles, round_up(down, ceil_div(threads.size(), across)));

  const Job job(*this, image, window, out);
  threads.for_each(down * across, [&](int64_t task) {
    const auto [tile, tile_end] = share(task % down, down, tiles, kTileRows);
    const auto [channel, channel_end] = share(task / down, across, outputs_, weights_.chunk());
    job.compute({tile, tile_end - tile, channel, channel_end - channel});
  });
}

}  // namespace ortolan
