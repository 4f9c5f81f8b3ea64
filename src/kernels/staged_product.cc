#include "kernels/staged_product.h"

#include <cmath>
#include <numeric>

namespace ortolan {
namespace {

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
      padded_columns_(round_up(columns, kLineFloats)) {
  const int64_t kMostSliceWords =
      int64_t{512};  // A panel's slice stays in L1 or L2 while a block's tiles pass over it.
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
  for (int64_t column = 0; column < columns; column += kStagedPanelWidth) {
    const int64_t fewest = simd.balance(raw_panel(column), inverses.data(), b.slice_depth_, b.column_factors_ + column,
                                        b.column_offsets_ + column, b.padded_columns_);
    if (4 * fewest < 3 * *live_rows) return std::nullopt;
  }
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

void StagedPanels::multiply_block(const LeftRows& a, const Destination& out, const BlockRange& block) const {
  const int64_t tile_stride = kStagedHeaderFloats + round_up(words(slice_depth_), kLineFloats) * kStagedRows;
  const Scratch<float> tiles(ceil_div(block.rows, kStagedRows) * tile_stride);
  const int64_t last_column = block.column + block.columns;
  const float* offsets = column_offsets_;
  for (int64_t k = 0; k < depth_; k += slice_depth_, offsets += padded_columns_) {
    const int64_t depth = std::min(slice_depth_, depth_ - k);
    const bool is_last = k + depth == depth_;
    kernels_->stage({a.data, a.stride, a.taps, a.depth, block.rows, k, depth, k_scales_, tiles.data(), tile_stride});
    for (int64_t column = block.column; column < last_column; column += kStagedPanelWidth) {
      const int64_t width = std::min(kStagedPanelWidth, last_column - column);
      const float* upcoming =
          column + width < last_column ? panel(k, column + width) : panel(is_last ? 0 : k + depth, block.column);
      kernels_->multiply({tiles.data(), tile_stride, depth, panel(k, column), upcoming, offsets + column,
                          column_factors_ + column, out.block(block.row, block.rows, column, width), k > 0,
                          is_last ? out.finish_at(block.row, column) : Finish{}});
      if (is_last) out.complete(block.row, block.rows, column, width);
    }
  }
}

void StagedPanels::for_each_block(Threads threads, int64_t rows, FunctionRef<void(const BlockRange&)> compute) const {
  if (rows == 0) return;
  threads = threads.for_cycles(
      cycles_of_products(static_cast<double>((rows + 3) * padded_columns_) * static_cast<double>(words(depth_))));

  // Each block stages its rows and fetches its weights, which take as long as this many more columns and rows.
  const int64_t kStagingCost = int64_t{12};
  const int64_t kFetchingCost = int64_t{6};
  const int64_t kMostTiles = int64_t{20};
  const int64_t tiles = ceil_div(rows, kStagedRows);
  const int64_t panels = ceil_div(columns_, kStagedPanelWidth);
  const auto bands_for = [&](int64_t across) {
    return std::min(tiles, round_up(ceil_div(tiles, kMostTiles), ceil_div(threads.size(), across)));
  };
  const auto time_for = [&](int64_t across) {
    const int64_t down = bands_for(across);
    const int64_t block = (std::min(rows, ceil_div(tiles, down) * kStagedRows) + kFetchingCost) *
                          (ceil_div(panels, across) * kStagedPanelWidth + kStagingCost);
    return ceil_div(down * across, threads.size()) * block;
  };
  int64_t across = 1;
  for (int64_t more = 2; more <= std::min<int64_t>(panels, threads.size()); ++more) {
    if (time_for(more) < time_for(across)) across = more;
  }

  const int64_t down = bands_for(across);
  threads.for_each(down * across, [&](int64_t task) {
    const auto [row, last_row] = share(task % down, down, rows, kStagedRows);
    const auto [column, last_column] = share(task / down, across, columns_, kStagedPanelWidth);
    compute({row, last_row - row, column, last_column - column});
  });
}

}  // namespace ortolan
