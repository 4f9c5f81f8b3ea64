// The inner loops of products that first copy A into a form of their own (simd/staged/), and what they take. As in
// kernels.h, only plain data belongs here.
//
// A staged tile has kStagedRows rows. After a header, it holds groups: a cache line of each row in turn.
#pragma once

#include "kernels/kernels.h"

namespace ortolan {

inline constexpr int64_t kStagedRows = 10;
inline constexpr int64_t kStagedPanelWidth = 32;
inline constexpr int64_t kStagedHeaderFloats = 3 * kLineFloats;

/// A range of k of some rows of A. The range starts at a multiple of kLineFloats.
struct StagedRows {
  const float* a;  // Unless `taps` has pixels, each of which then gives `run_length` elements, in whole lines.
  int64_t a_stride;
  Taps taps;
  int64_t run_length;
  int64_t rows;
  int64_t first_k;
  int64_t depth;
  const float* k_scales;  // From k = 0, in whole lines.
  float* tiles;
  int64_t tile_stride;
};

/// Staged tiles times the same range of k of one panel.
struct StagedProduct {
  const float* tiles;
  int64_t tile_stride;
  int64_t depth;
  const float* panel;
  const float* upcoming;  // The panel to prefetch meanwhile, of the same size.
  const float* column_offsets;
  const float* column_factors;
  bool is_plain;  // Pairing would round too much.
  Block out;
  bool accumulates;  // Add to what `out` holds.
  Finish finish;
};

/// A panel of B as float32, with a row of whole vectors for each k.
struct RawPanel {
  float* data;
  int64_t depth;
  int64_t width;
};

struct StagedKernels {
  void (*stage)(const StagedRows& staging);
  void (*multiply)(const StagedProduct& product);
};

struct Balance {
  int64_t weights_that_matter;
  bool has_dominated_column;  // By a few weights.
};

struct PairedKernels : StagedKernels {
  /// Adds to a line for each k the sizes of that row's weights, relative to their columns.
  void (*survey)(const RawPanel& panel, float* row_sizes);

  /// Divides each row by its scale, and each column by what it stores as its factor. It also stores a row of column
  /// offsets for each slice.
  Balance (*balance)(const RawPanel& panel, const float* inverse_k_scales, int64_t slice_depth, float* factors,
                     float* offsets, int64_t offset_stride);
};

struct BFloat16Kernels : StagedKernels {
  /// Writes a row of words for each two rows.
  void (*round_panel)(const RawPanel& panel, float* out);
};

/// Null if the processor, or ORTOLAN_ISA, rules them out.
const PairedKernels* paired_kernels();
const BFloat16Kernels* bfloat16_kernels();

/// Whether the processor has adders beside its multipliers, without which pairing gains nothing.
bool pairing_pays();

}  // namespace ortolan
