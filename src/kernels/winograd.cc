#include "kernels/winograd.h"

#include <bit>
#include <cmath>

#include "base/integers.h"
#include "kernels/copy.h"

namespace ortolan {

/// The tiles of one image. A window over one axis gives an image of one row.
struct WinogradTiling {
  WinogradTiling(const WinogradForm& form, const Window& window)
      : height(element_count(window.output, 0, window.rank() - 1)),
        width(window.output.back()),
        down(ceil_div(height, form.vertical.outputs)),
        across(ceil_div(width, form.horizontal.outputs)) {}

  int64_t height;
  int64_t width;
  int64_t down;
  int64_t across;
};

namespace {

// Output channels are multiplied and transformed this many at a time, which bounds the memory of the products.
constexpr int64_t kMostChunk = 64;

/// How three taps combine into one of the filter's values along an axis.
std::array<float, 3> filter_factors(const WinogradAxis& axis, int value) {
  if (value == axis.filter_values - 1) return {0, 0, 1};
  if (value == 0)
    return axis.stride > 1 ? std::array<float, 3>{0, 1, 0}
                           : std::array<float, 3>{axis.pair_count % 2 == 0 ? 1.0f : -1.0f, 0, 0};
  const int own = (value - 1) / 2;
  const double point = value % 2 == 1 ? axis.pairs[own] : -axis.pairs[own];
  double divisor = 2 * point * (axis.stride > 1 ? 1 : point);
  for (int pair = 0; pair < axis.pair_count; ++pair) {
    if (pair != own) divisor *= point * point - axis.pairs[pair] * axis.pairs[pair];
  }
  const auto factor = [&](int power) { return static_cast<float>(std::pow(point, power) / divisor); };
  return axis.stride > 1 ? std::array{factor(0), 0.0f, factor(1)} : std::array{factor(0), factor(1), factor(2)};
}

/// `to = factors . (from[0], from[stride], from[2 stride])`, over `count` elements.
void combine(const std::array<float, 3>& factors, const float* from, int64_t stride, int64_t count,
             float* __restrict to) {
  const auto [first, second, third] = factors;
  for (int64_t i = 0; i < count; ++i)
    to[i] = first * from[i] + second * from[stride + i] + third * from[2 * stride + i];
}

int value_count(const WinogradForm& form) {
  return form.vertical.filter_values * form.horizontal.filter_values;
}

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

/// The large forms gain little, and only while their weights stay in L2.
bool outgrows_its_gain(const WinogradForm& form, const FilterShape& filter) {
  constexpr int64_t kCachedWeights = 300 << 10;
  return is_large(form) && value_count(form) * filter.inputs * filter.outputs > kCachedWeights;
}

/// How many times quicker a form is expected to be than direct convolution.
double expected_gain(const WinogradForm& form, int64_t inputs, int64_t outputs, const Window& window, int64_t batch) {
  const double cycles_per_point = is_large(form) ? 6 : 4;  // To transform a vector of channels.
  constexpr double kCyclesToFetchAWeight = 0.6;            // That no cache holds.
  const int64_t lanes = kernels().lanes;
  const auto weights = static_cast<double>(inputs * round_up(outputs, lanes));
  const auto products = [&](int64_t matrices, int64_t rows) {
    return std::max(cycles_of_products(weights * static_cast<double>(rows)),
                    weights * static_cast<double>(matrices) * kCyclesToFetchAWeight);
  };
  const WinogradTiling tiling(form, window);
  const int64_t points = batch * tiling.down * tiling.across * point_count(form);
  const double transforms =
      static_cast<double>(points * (ceil_div(inputs, lanes) + ceil_div(outputs, lanes))) * cycles_per_point;
  const double direct = products(window.tap_count(), batch * element_count(window.output) * window.tap_count());
  return direct / (products(value_count(form), points) + transforms);
}

// The products are short, and the weights take four times the memory or more.
constexpr double kLeastGain = 1.3;

}  // namespace

WinogradFilter::WinogradFilter(const View& weights, int form, Allocator allocate)
    : form_(form),
      inputs_(weights.shape[1]),
      outputs_(weights.shape[0]),
      chunk_(even_piece(outputs_, kMostChunk, kLineFloats)) {
  const auto& [vertical, horizontal] = kWinogradForms[form];
  memory_ = allocate(value_count(kWinogradForms[form]) * Panels::size(inputs_, outputs_) * sizeof(float));

  // Packing each tap as a panel first lets the transform run on long contiguous rows.
  for (int64_t column = 0, width = 0; column < outputs_; column += width) {
    width = std::min({kernels().panel_width, chunk_ - column % chunk_, outputs_ - column});
    const int64_t size = inputs_ * round_up(width, kernels().lanes);
    const Scratch<float> taps(9 * size);
    const Scratch<float> half_done(3 * size);
    const bool has_rows = vertical.inputs > 1;
    Filter::pack_channels(weights, {column, column + width}, has_rows ? taps.data() : half_done.data());
    for (int y = 0; y < vertical.filter_values; ++y) {
      if (has_rows) combine(filter_factors(vertical, y), taps.data(), 3 * size, 3 * size, half_done.data());
      for (int x = 0; x < horizontal.filter_values; ++x) {
        float* panel = panels(column / chunk_ * chunk_, y * horizontal.filter_values + x).at(0, column % chunk_);
        combine(filter_factors(horizontal, x), half_done.data(), size, size, panel);
      }
    }
  }
}

Panels WinogradFilter::panels(int64_t first, int value) const {
  const int64_t columns = std::min(chunk_, outputs_ - first);
  float* chunk = reinterpret_cast<float*>(memory_.get()) + value_count(kWinogradForms[form_]) * first * inputs_;
  return {chunk + value * inputs_ * round_up(columns, kernels().lanes), inputs_, columns};
}

std::optional<int> WinogradFilter::best_form(const FilterShape& filter, const Window& window, int64_t batch) {
  if (filter.groups != 1 || filter.is_narrow()) return std::nullopt;
  std::optional<int> best;
  double gain_to_beat = kLeastGain;
  for (int form = 0; form < kWinogradFormCount; ++form) {
    if (!applies(kWinogradForms[form], window) || outgrows_its_gain(kWinogradForms[form], filter)) continue;
    const double gain = expected_gain(kWinogradForms[form], filter.inputs, filter.outputs, window, batch);
    if (gain <= gain_to_beat) continue;
    best = form;
    gain_to_beat = 1.1 * gain;  // A larger tile also rounds more, and takes more memory.
  }
  return best;
}

bool WinogradFilter::pays(const Window& window, int64_t batch) const {
  return expected_gain(kWinogradForms[form_], inputs_, outputs_, window, batch) > kLeastGain;
}

/// One call of convolve().
class WinogradFilter::Job {
 public:
  Job(const WinogradFilter& filter, const View& image, const Window& window, const Filter& direct,
      const Destination& out)
      : filter_(filter),
        form_(kWinogradForms[filter.form_]),
        tiling_(form_, window),
        image_(image),
        window_(window),
        direct_(direct),
        out_(out) {}

  void compute(const BlockRange& block) const {
    const int64_t lanes = kernels().lanes;
    const int64_t tile_floats = WinogradTiles::kBankPoints * lanes;
    const int64_t bank_stride = (block.rows | 1) * tile_floats;  // Being odd, these two spread over the sets of L1.
    const int64_t vector_stride = (ceil_div(point_count(form_), WinogradTiles::kBankPoints) | 1) * bank_stride;
    const int64_t input_vectors = ceil_div(filter_.inputs_, lanes);
    const int64_t first_product = filter_.outputs_ <= kernels().panel_width ? 0 : input_vectors;
    const Scratch<float> memory(std::max(input_vectors, first_product + filter_.chunk_ / lanes) * vector_stride);
    const auto tiles_at = [&](int64_t vector, int64_t channels) {
      return WinogradTiles{
          filter_.form_, memory.data() + vector * vector_stride, vector_stride, bank_stride, block.rows, channels};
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
    for (int64_t channel = block.column; channel < block.column + block.columns; channel += filter_.chunk_) {
      const Panels weights = filter_.panels(channel, 0);
      const WinogradTiles products = tiles_at(first_product, weights.columns);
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

  void write(const WinogradTiles& products, const TileRow& row, int64_t channel) const {
    const int64_t width = tiling_.width;
    const int64_t tile_width = form_.horizontal.outputs;
    const int64_t pixel = (row.image * tiling_.height + row.y) * width + row.x;
    const Block corner = out_.block(pixel, 1, channel, products.channels);
    const uint64_t spoiled = kernels().winograd_output(
        products, {corner.data, corner.row_stride, width, row.height, row.width, out_.finish_at(pixel, channel)});
    for (int64_t y = 0; y < row.height; ++y) {
      for (uint64_t left = spoiled; left != 0; left &= left - 1) {
        const int64_t x = std::countr_zero(left) * tile_width;
        redo(pixel + y * width + x, std::min(tile_width, row.width - x), {channel, channel + products.channels});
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
  const WinogradForm& form_;
  WinogradTiling tiling_;
  const View& image_;
  const Window& window_;
  const Filter& direct_;
  const Destination& out_;
};

void WinogradFilter::convolve(Threads threads, const View& image, const Window& window, const Filter& direct,
                              const Destination& out) const {
  const WinogradTiling tiling(kWinogradForms[form_], window);
  const int64_t points = point_count(kWinogradForms[form_]);
  const int64_t tiles = image.shape[0] * tiling.down * tiling.across;
  if (tiles == 0) return;
  const auto weights = static_cast<double>(points * inputs_ * outputs_);
  threads = threads.for_cycles(cycles_of_products(weights * static_cast<double>(tiles)));

  // Every block reads all the weights, so with many channels a block outgrows L2 rather than shrink further.
  constexpr int64_t kBlockBytes = 256 << 10;  // About half of a small L2, through which the weights stream too.
  constexpr int64_t kFewestTiles = 3 * kTileRows;
  const int64_t bytes_per_tile = points * (inputs_ + chunk_) * int64_t{sizeof(float)};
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
