// The inner loops on 8-bit levels (simd/integer/), and what they take. As in kernels.h, only plain data belongs here.
//
// They have a table of their own because dot-product instructions do not follow the width of the vectors.
//
// Products but the direct one multiply unsigned weights by signed activations. A lane holds a "quad": one column's
// weights for four consecutive k. It meets a row's four activations, broadcast, so no sum ever crosses lanes.
#pragma once

#include "kernels/kernels.h"

namespace ortolan {

inline constexpr int64_t kQuad = 4;

/// The k whose products are summed in 16 bits where that is safe.
inline constexpr int64_t kGroupDepth = 32;

inline constexpr int kMostTileRows = 8;

/// The columns that a tile of bytes meets in one go: a cache line of levels for each row.
inline constexpr int64_t kStripWidth = 64;

/// Rows of floats as signed bytes, each run of 16 or 32 with a scale of its own.
struct ScaledRows {
  struct Run {
    float scale;
    float total;  // Of the values that the levels stand for.
  };

  int8_t* levels;
  Run* runs;
  int64_t run_length;
  int64_t runs_per_row;
};

/// Some columns of weights that have a scale for each block of k.
struct BlockPanel {
  int bits;
  int64_t block_size;
  const uint8_t* levels;  // For each 32 / bits of k, a word for each column. Field i of its bytes is quad i.
  const float* scales;    // For each block, one for each column, like the zero points.
  const uint8_t* whole_zero_points;
  const float* real_zero_points;  // With neither, they are the middle of the range.
};

struct BlockProduct {
  ScaledRows a;
  BlockPanel b;
  Block out;
};

/// Rows of bytes.
struct ByteRows {
  const uint8_t* data;
  int64_t stride;
  bool is_signed;
  int32_t zero_point;
};

/// A few rows of A, as differences from a base level. simd/integer/byte_rows.cc says how they are split up, and why.
struct ByteTile {
  struct Range {
    int32_t first_k;
    int32_t last_k;
  };

  struct QuietGroup {
    int32_t k;
    uint32_t starts[kMostTileRows];  // What each row's two 16-bit sums start from.
  };

  struct LoudPair {
    uint32_t k;
    uint32_t row;
    int16_t differences[2];
  };

  int64_t rows;
  int64_t depth;
  int64_t stride;  // The depth, in whole groups.
  int8_t* differences;

  Range* ranges;  // These and the quiet groups cover the depth.
  QuietGroup* quiet_groups;
  LoudPair* loud_pairs;
  int64_t range_count;
  int64_t quiet_count;
  int64_t loud_count;

  int32_t base_offset;  // The base less the zero point.
  int32_t row_sums[kMostTileRows];
  uint32_t row_offsets[kMostTileRows];
};

struct Sums {
  int32_t* data;
  int64_t row_stride;  // Leaves room for whole vectors.
  int64_t rows;
  int64_t columns;
};

/// Tiles of A, one below another, times a strip of 8-bit weights.
struct ByteProduct {
  const ByteTile* tiles;
  int64_t tile_count;
  const uint8_t* panels;       // Each has, for each quad of k, a quad for each column of a full panel.
  const uint8_t* upcoming;     // The strip to prefetch meanwhile.
  const int32_t* zero_points;  // This and the next have one entry for each column.
  const int32_t* column_sums;  // Of the weights less their zero point.
  int64_t columns;
  int32_t* out;  // Its rows are kStripWidth apart.
};

/// Rows of A as they lie, times a strip of 8-bit weights whose zero points are the middle level.
struct DirectByteProduct {
  ByteRows a;  // Of any length. Its data is unused if `taps` has pixels.
  TapsOf<uint8_t> taps;
  int64_t run_length;  // Whole quads.
  int64_t rows;
  int64_t columns;
  const uint8_t* panels;
  int64_t column_bytes;
  const uint8_t* upcoming;
  const int32_t* column_sums;
  int32_t* out;  // Its rows are kStripWidth apart.
};

/// A run of tiles, each 6x6 pixels in and 4x4 out, and one panel of 3x3 weights. The strides are between points.
struct WinogradBytes {
  static constexpr int64_t kPoints = 36;
  static constexpr int64_t kMostWeights = 2048;  // That are transformed at a time, for each point.
  static constexpr int64_t kWeightStride = kMostWeights / 2 + 16;

  TapsOf<uint8_t> taps;
  int64_t tile_count;
  int64_t channels;  // Whole quads, and at least a vector of int16s.
  bool is_signed;
  int32_t zero_point;
  int16_t* inputs;  // [point, tile, channel]
  int64_t input_stride;

  const uint8_t* panel;
  const int32_t* zero_points;
  int32_t* weights;   // Working memory, like the next.
  int32_t* products;  // [point, tile, column]
  int64_t product_stride;
  int32_t* out;  // [y, tile, x, column]
};

struct DepthwiseBytes {
  TapsOf<uint8_t> taps;
  bool is_signed;
  int32_t zero_point;
  const int16_t* weights;      // For each two taps, a pair for each channel, padded to whole vectors.
  const int32_t* weight_sums;  // Of each channel.
  Sums out;
};

/// A number of steps becomes a level by being limited to [low, high], rounded, and added to the zero point.
struct LevelRange {
  float low;
  float high;
  int32_t zero_point;
};

/// From sums to levels, by way of (sum + offset) * factor + shift, each of which is a list over the columns.
struct Requantization {
  /// If it has data, the result is rounded, but then scaled and added to this tensor, and that sum becomes the level.
  struct Residual {
    ByteRows levels;
    float factor;
    float product_factor;
    LevelRange range;
  };

  const int32_t* offsets;  // The lists can be read a vector beyond their end.
  const float* factors;
  const float* shifts;
  LevelRange range;
  Residual residual;
  uint8_t* out;
  int64_t out_stride;
};

struct IntegerKernels {
  const char* name;
  int64_t lanes;
  bool has_dot_product;
  int64_t block_panel_width;
  int64_t byte_panel_width;
  int64_t byte_tile_rows;

  /// Writes `parts` rows that add up to `x`, each taking what the ones before it rounded away.
  void (*scale_row)(const float* x, int64_t length, int parts, const ScaledRows& out);
  void (*multiply_blocks)(const BlockProduct& product);

  /// `out` has a row for each k, in whole blocks, of whole vectors.
  void (*dequantize_blocks)(const BlockPanel& panel, const Block& out);

  /// Sums each column of a panel, and raises each group's entry of `energies` to the largest that a column has.
  void (*survey_panel)(const uint8_t* panel, int64_t groups, int32_t* column_sums, int32_t* energies);

  /// Fills in a tile whose sizes and arrays are set. The rows' length is a multiple of kGroupDepth.
  void (*prepare_tile)(const ByteRows& rows, const int32_t* weight_energies, ByteTile& tile);
  void (*multiply_bytes)(const ByteProduct& product);
  void (*multiply_bytes_directly)(const DirectByteProduct& product);  // Needs a dot product.
  void (*depthwise)(const DepthwiseBytes& depthwise);
  void (*winograd_input)(const WinogradBytes& job);
  void (*winograd_panel)(const WinogradBytes& job);

  /// To floats, which are multiplied by `factors` and then finished.
  void (*convert)(const Sums& sums, const Operand& factors, const Finish& finish, const Block& out);
  void (*requantize)(const Sums& sums, const Requantization& requantization);

  /// The least and the greatest of the elements and 0. Both are NaN if an element is.
  void (*find_extremes)(const float* x, int64_t count, float& low, float& high);
  void (*quantize)(const float* x, int64_t count, float scale, const LevelRange& range, uint8_t* out);
  void (*look_up)(const uint8_t* table, const uint8_t* levels, int64_t count, uint8_t* out);
};

/// The best that the processor and ORTOLAN_ISA allow. Their vectors are as wide as those of kernels().
const IntegerKernels& integer_kernels();

}  // namespace ortolan
