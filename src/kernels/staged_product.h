// Products that are quicker than the plain one, at the price of first copying A into a form of their own.
#pragma once

#include <vector>

#include "base/integers.h"
#include "kernels/matrix.h"
#include "kernels/staged_kernels.h"

namespace ortolan {

/// Writes some columns of a right-hand matrix as a panel: for each k, a row that zeros fill up to whole vectors.
using PanelSource = FunctionRef<void(Interval columns, float* panel)>;

/// Calls `use` with the rows of a left-hand matrix from `rows.first` on.
using LeftSource = FunctionRef<void(Interval rows, FunctionRef<void(const LeftRows&)> use)>;

/// A packed right-hand matrix. If A comes through a window, its runs must be whole cache lines.
class StagedPanels {
 public:
  /// For Winograd's inner-product identity. Its rounding is relative to a whole row of A, so a matrix is refused if
  /// its columns ignore parts of that row, as pruned ones do, and also if it is not finite.
  static std::optional<StagedPanels> paired(int64_t depth, int64_t columns, PanelSource source, Allocator allocate);

  static StagedPanels in_bfloat16(int64_t depth, int64_t columns, PanelSource source, Allocator allocate);

  bool is_paired() const { return k_per_word_ == 1; }

  /// Computes one block, epilogue included. `a` starts at the block's first row. How a paired row rounds depends on its
  /// tile, so blocks must be cut at whole tiles.
  void multiply_block(const LeftRows& a, const Destination& out, const BlockRange& block) const;

  void multiply(Threads threads, LeftSource a, const Destination& out) const;

 private:
  StagedPanels(const StagedKernels& kernels, int64_t k_per_word, int64_t depth, int64_t columns, Allocator allocate);

  int64_t tile_floats() const { return kStagedHeaderFloats + round_up(words(slice_depth_), kLineFloats) * kStagedRows; }
  void stage(const LeftRows& a, int64_t rows, int64_t k, float* tiles) const;

  /// For the slice that starts at `k`, and a block as wide as a panel.
  void multiply_slice(const float* tiles, int64_t k, const float* upcoming, const Destination& out,
                      const BlockRange& block) const;

  /// For few rows, which are staged once for all threads.
  void multiply_together(Threads threads, LeftSource a, const Destination& out) const;

  int64_t words(int64_t depth) const { return ceil_div(depth, k_per_word_); }
  int64_t panel_width(int64_t column) const { return std::min(kStagedPanelWidth, padded_columns_ - column); }
  Interval panel_columns(int64_t column) const { return {column, std::min(column + kStagedPanelWidth, columns_)}; }
  float* panel(int64_t k, int64_t column) const {
    return panels_ + column * words(depth_) + words(k) * panel_width(column);
  }

  const StagedKernels* kernels_;
  int64_t k_per_word_;
  int64_t depth_;
  int64_t columns_;
  int64_t padded_columns_;
  std::vector<bool> plain_panels_;
  int64_t slice_depth_;
  Memory memory_;
  float* panels_;
  float* k_scales_;  // This and the two after it are for pairing.
  float* column_factors_;
  float* column_offsets_;  // A row for each slice.
};

}  // namespace ortolan
