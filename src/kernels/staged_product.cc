#include "kernels/staged_product.h"

#include <cmath>
#include <numeric>

namespace ortolan {
namespace {

// A band's staged slice stays in L2 while the panels stream by.
constexpr int64_t kMostBandRows = 20 * kStagedRows;

// A band of rows stays on its core from layer to layer, but each band fetches all the weights.
constexpr int64_t kFewestBandRows = 48;

/// Chooses a scale for each k, which A is multiplied by and B divided by, so that B's rows are alike in size. Returns
/// how many rows are not all zeros, or nothing if a weight is not finite.
std::optional<int64_t> choose_k_scales(const float* row_sizes, std::span<float> scales) {
  for (size_t k = 0; k < scales.size(); ++k)
    scales[k] = std::reduce(row_sizes + k * kLineFloats, row_sizes + (k + 1) * kLineFloats);
  if (!std::ranges::all_of(scales, [](float size) { return std::isfinite(size); })) return std::nullopt;
  const float largest = std::ranges::max(scales);
  for (size_t k = 0; k < scales.size(); ++k) {
    if (scales[k] > 0) scales[k] = std::max(scales[k] / largest, 0x1p-60f);
    // With every other pair's product negated, operands of one sign do not build up a large sum that must cancel.
    if (k % 4 == (k / kLineFloats % 2 == 0 ? 0 : 2)) scales[k] = -scales[k];
  }
  return std::ssize(scales) - std::ranges::count(scales, 0.0f);
}

}  // namespace

StagedPanels::StagedPanels(const StagedKernels& kernels, int64_t k_per_word, int64_t depth, int64_t columns,
                           Allocator allocate)
    : kernels_(&kernels),
      k_per_word_(k_per_word),
      depth_(depth),
      columns_(columns),
      padded_columns_(round_up(columns, kLineFloats)),
      plain_panels_(ceil_div(columns, kStagedPanelWidth)) {
  constexpr int64_t kMostSliceWords = 512;  // A panel's slice stays in cache while a block's tiles pass over it.
  slice_depth_ = even_piece(depth, kMostSliceWords * k_per_word, kLineFloats * k_per_word);
  const int64_t panel_floats = words(depth) * padded_columns_;
  const int64_t scale_floats = round_up(depth, kLineFloats);
  memory_ =
      allocate((panel_floats + scale_floats + (1 + ceil_div(depth, slice_depth_)) * padded_columns_) * sizeof(float));
  panels_ = reinterpret_cast<float*>(memory_.get());
  k_scales_ = panels_ + panel_floats;
  column_factors_ = k_scales_ + scale_floats;
  column_offsets_ = column_factors_ + padded_columns_;
}

std::optional<StagedPanels> StagedPanels::paired(int64_t depth, int64_t columns, PanelSource source,
                                                 Allocator allocate) {
  const PairedKernels& simd = *paired_kernels();
  StagedPanels b(simd, 1, depth, columns, allocate);
  const auto raw_panel = [&](int64_t column) { return RawPanel{b.panel(0, column), depth, b.panel_width(column)}; };
  const Scratch<float> row_sizes(depth * kLineFloats);
  std::fill_n(row_sizes.data(), depth * kLineFloats, 0.0f);
  for (int64_t column = 0; column < columns; column += kStagedPanelWidth) {
    source(b.panel_columns(column), b.panel(0, column));
    simd.survey(raw_panel(column), row_sizes.data());
  }
  std::fill(b.k_scales_ + depth, b.column_factors_, 0.0f);
  const std::optional<int64_t> live_rows = choose_k_scales(row_sizes.data(), std::span(b.k_scales_, depth));
  if (!live_rows) return std::nullopt;

  const Scratch<float> inverses(depth);
  std::transform(b.k_scales_, b.k_scales_ + depth, inverses.data(),
                 [](float scale) { return scale == 0 ? 0 : 1 / scale; });
  int64_t weights_that_matter = 0;
  for (int64_t column = 0; column < columns; column += kStagedPanelWidth) {
    const Balance balance = simd.balance(raw_panel(column), inverses.data(), b.slice_depth_, b.column_factors_ + column,
                                         b.column_offsets_ + column, b.padded_columns_);
    weights_that_matter += balance.weights_that_matter;
    b.plain_panels_[column / kStagedPanelWidth] = balance.has_dominated_column;
  }
  // Among learned weights, about one in a million is negligible by chance.
  constexpr int64_t kWeightsPerNegligibleOne = 20'000;
  const int64_t live_weights =
      *live_rows * (columns - std::count(b.column_factors_, b.column_factors_ + columns, 0.0f));
  if ((live_weights - weights_that_matter) * kWeightsPerNegligibleOne > live_weights) return std::nullopt;
  return b;
}

StagedPanels StagedPanels::in_bfloat16(int64_t depth, int64_t columns, PanelSource source, Allocator allocate) {
  const BFloat16Kernels& simd = *bfloat16_kernels();
  StagedPanels b(simd, 2, depth, columns, allocate);
  const Scratch<float> raw(depth * kStagedPanelWidth);
  for (int64_t column = 0; column < columns; column += kStagedPanelWidth) {
    source(b.panel_columns(column), raw.data());
    simd.round_panel({raw.data(), depth, b.panel_width(column)}, b.panel(0, column));
  }
  return b;
}

void StagedPanels::stage(const LeftRows& a, int64_t rows, int64_t k, float* tiles) const {
  kernels_->stage({a.data, a.stride, a.taps, a.depth, rows, k, std::min(slice_depth_, depth_ - k), k_scales_, tiles,
                   tile_floats()});
}

void StagedPanels::multiply_slice(const float* tiles, int64_t k, const float* upcoming, const Destination& out,
                                  const BlockRange& block) const {
  const auto [row, rows, column, columns] = block;
  const bool is_last = k + slice_depth_ >= depth_;
  const float* offsets = column_offsets_ + k / slice_depth_ * padded_columns_ + column;
  kernels_->multiply({tiles, tile_floats(), std::min(slice_depth_, depth_ - k), panel(k, column), upcoming, offsets,
                      column_factors_ + column, plain_panels_[column / kStagedPanelWidth],
                      out.block(row, rows, column, columns), k > 0, is_last ? out.finish_at(row, column) : Finish{}});
  if (is_last) out.complete(row, rows, column, columns);
}

void StagedPanels::multiply_block(const LeftRows& a, const Destination& out, const BlockRange& block) const {
  // With two slices at a time, a wide result is fetched half as often, and the staged rows still fit in L2.
  const int64_t stretch = std::min(depth_, (block.columns > slice_depth_ ? 2 : 1) * slice_depth_);
  const int64_t slice_floats = ceil_div(block.rows, kStagedRows) * tile_floats();
  const Scratch<float> staged(ceil_div(stretch, slice_depth_) * slice_floats);
  const int64_t last_column = block.column + block.columns;
  for (int64_t first_k = 0; first_k < depth_; first_k += stretch) {
    const int64_t last_k = std::min(first_k + stretch, depth_);
    const auto tiles_of = [&](int64_t k) { return staged.data() + (k == first_k ? 0 : slice_floats); };
    for (int64_t k = first_k; k < last_k; k += slice_depth_) stage(a, block.rows, k, tiles_of(k));
    for (int64_t column = block.column; column < last_column; column += kStagedPanelWidth) {
      const int64_t width = std::min(kStagedPanelWidth, last_column - column);
      const float* next_panel = column + width < last_column ? panel(first_k, column + width)
                                                             : panel(last_k < depth_ ? last_k : 0, block.column);
      for (int64_t k = first_k; k < last_k; k += slice_depth_) {
        const float* upcoming = k + slice_depth_ < last_k ? panel(k + slice_depth_, column) : next_panel;
        multiply_slice(tiles_of(k), k, upcoming, out, {block.row, block.rows, column, width});
      }
    }
  }
}

void StagedPanels::multiply_together(Threads threads, LeftSource a, const Destination& out) const {
  const int64_t rows = out.rows();
  const int64_t panels = ceil_div(columns_, kStagedPanelWidth);
  const int64_t bands_for_all =
      std::min(ceil_div(2 * int64_t{threads.size()}, panels), ceil_div(rows, 2 * kStagedRows));
  const int64_t bands = rows >= kFewestBandRows * threads.size()
                            ? round_up(ceil_div(rows, kMostBandRows), threads.size())
                            : std::max(ceil_div(rows, kMostBandRows), bands_for_all);
  const int64_t band_tiles = ceil_div(ceil_div(rows, kStagedRows), bands);
  const int64_t slices = ceil_div(depth_, slice_depth_);
  const Scratch<float> staged(bands * slices * band_tiles * tile_floats());
  const auto tiles_of = [&](int64_t band, int64_t k) {
    return staged.data() + (band * slices + k / slice_depth_) * band_tiles * tile_floats();
  };

  threads.for_ranges(bands * band_tiles, static_cast<double>(kStagedRows * depth_), [&](int64_t first, int64_t last) {
    for (int64_t tile = first; tile < last; ++tile) {
      const Interval band = share(tile / band_tiles, bands, rows, kStagedRows);
      const int64_t row = band.first + tile % band_tiles * kStagedRows;
      const int64_t count = std::min(kStagedRows, band.last - row);
      if (count <= 0) continue;
      a({row, row + count}, [&](const LeftRows& left) {
        for (int64_t k = 0; k < depth_; k += slice_depth_)
          stage(left, count, k, tiles_of(tile / band_tiles, k) + tile % band_tiles * tile_floats());
      });
    }
  });
  threads.for_each(bands * panels, [&](int64_t task) {
    const auto [row, last_row] = share(task / panels, bands, rows, kStagedRows);
    const auto [column, last_column] = panel_columns(task % panels * kStagedPanelWidth);
    for (int64_t k = 0; k < depth_; k += slice_depth_) {
      const float* upcoming = k + slice_depth_ < depth_ ? panel(k + slice_depth_, column)
                                                        : panel(0, last_column < columns_ ? last_column : 0);
      multiply_slice(tiles_of(task / panels, k), k, upcoming, out, {row, last_row - row, column, last_column - column});
    }
  });
}

void StagedPanels::multiply(Threads threads, LeftSource a, const Destination& out) const {
  const int64_t rows = out.rows();
  if (rows == 0) return;
  threads = threads.for_cycles(
      cycles_of_products(static_cast<double>((rows + 3) * padded_columns_) * static_cast<double>(words(depth_))));

  // Whole bands are the simplest tasks, if there are enough of them for a late thread to be helped.
  constexpr int64_t kBandsPerThread = 2;
  constexpr int64_t kMostStagedWords = 256 << 10;
  const int64_t wanted = threads.size() == 1 ? 1 : threads.size() * kBandsPerThread;
  const bool has_few_rows = rows < wanted * kFewestBandRows;
  if (threads.size() > 1 && has_few_rows &&
      (rows * words(depth_) <= kMostStagedWords || rows < threads.size() * kFewestBandRows))
    return multiply_together(threads, a, out);

  const int64_t bands =
      round_up(std::max(ceil_div(rows, kMostBandRows), std::min(wanted, rows / kFewestBandRows)), threads.size());
  threads.for_each(bands, [&](int64_t band) {
    const Interval some = share(band, bands, rows, kStagedRows);
    a(some,
      [&](const LeftRows& left) { multiply_block(left, out, {some.first, some.last - some.first, 0, columns_}); });
  });
}

}  // namespace ortolan
