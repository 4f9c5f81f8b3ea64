// The inner loops that are compiled once per instruction set (simd/), and what they take.
//
// Only plain data belongs here. An inline function would be compiled for every instruction set, and the linker might
// keep the AVX-512 copy for a processor that cannot run it. Strides and sizes count elements.
#pragma once

#include <cstdint>

#include "kernels/winograd_points.h"

namespace ortolan {

/// In a cache line.
inline constexpr int64_t kLineFloats = 16;

/// What parts unsigned bytes from signed ones.
inline constexpr int32_t kMiddleLevel = 128;

/// A matrix to read. A stride of 0 repeats a row or a column.
struct Operand {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// A matrix to write, whose rows are contiguous.
struct Block {
  float* data;
  int64_t row_stride;
  int64_t rows;
  int64_t columns;
};

/// What is done to sums while they are still in registers: add a bias and a residual, then clamp.
struct Finish {
  static constexpr int kMostAddends = 2;

  Operand addends[kMostAddends];  // With column stride 1.
  int addend_count;
  bool clamps;
  float low;
  float high;
};

/// A sliding window as pointers: tap t of output pixel p reads the channels at `pixels[t * stride + p] + offset`.
template <class T>
struct TapsOf {
  const T* const* pixels;
  int64_t stride;
  int64_t count;
  int64_t offset;
};

using Taps = TapsOf<float>;

/// Rows of A times one packed panel of B.
struct PanelProduct {
  const float* a;  // Unless `taps` has pixels, each of which then gives `depth` elements of a row.
  int64_t a_stride;
  Taps taps;
  int64_t depth;
  const float* panel;     // For each k, `out.columns` elements padded to whole vectors.
  const float* upcoming;  // The panel to prefetch meanwhile, of the same size.
  Block out;
  bool accumulates;  // Continue the sums that `out` holds.
  Finish finish;
};

enum class Opcode : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  Min,
  Max,
  Pow,
  PRelu,
  Quantize,  // round(a) + b, limited to [alpha, beta].
  Identity,  // This and those after it take one operand.
  Scale,
  Clamp,
  HardSigmoid,
  HardSwish,
  LeakyRelu,
  Abs,
  Neg,
  Floor,
  Ceil,
  Round,
  Sigmoid,  // This and those after it cost several times more.
  Silu,
  Tanh,
  Erf,
  Gelu,
  TanhGelu,
  Sqrt,
  Reciprocal,
  Exp,
  Log,
  Elu,
  Softplus,
  Sin,
  Cos,
};

/// An elementwise function with its attributes.
struct Function {
  Opcode opcode;
  float alpha = 0;
  float beta = 0;
};

enum class Reduction : uint8_t { Sum, SumOfSquares, Max, Min };

/// The element types that have vector conversions to or from float32.
enum class Storage : uint8_t { Float16, Int8, UInt8, Int32, Other };

/// One channels-last image.
struct Plane {
  const float* data;
  int64_t row_stride;
  int64_t pixel_stride;
  int64_t height;
  int64_t width;
};

/// The weights of a convolution whose channels mix only within groups of `group_size`, which divides a vector's lanes.
/// For each tap, and each input of a group, there is a row of channels padded to whole vectors.
struct GroupWeights {
  const float* data;
  int64_t group_size;
};

/// Whole output rows of a depthwise convolution whose kernel is 3, 5 or 7 wide, and moves by 1 or 2 pixels. At most
/// half the kernel lies in the padding to either side. Groups of several channels need a width of 3.
struct DepthwiseRows {
  static constexpr int kFewestPixels = 7;

  Plane image;
  int64_t top;  // With `left`, the corner of the first window.
  int64_t left;
  int64_t row_step;
  int64_t pixel_step;
  int64_t kernel_height;
  int64_t kernel_width;
  GroupWeights weights;
  Finish finish;
  int64_t width;
  Block out;
};

/// The same for 8-bit levels less their zero point, with weights that are whole numbers. The results are int32s.
struct DepthwiseLevels {
  static constexpr int64_t kMostTaps = 256;  // So that float32 sums are exact.

  DepthwiseRows rows;  // Its image has no data of its own.
  const uint8_t* levels;
  bool is_signed;
  int32_t zero_point;
};

/// One output row of a convolution, times one panel. Pixel p reads `corner[p * stride + offsets[k]]`.
struct PlanarRow {
  static constexpr int kFewestPixels = 12;

  const float* corner;
  int64_t stride;  // 1 or 2.
  const int64_t* offsets;
  int64_t depth;
  const float* panel;
  Finish finish;
  Block out;
};

/// Where the pixels of tiles that lie side by side go: pixel (y, x) is row `y * image_width + x` of `out` and of the
/// addends.
struct WinogradOutput {
  float* data;
  int64_t pixel_stride;
  int64_t image_width;
  int64_t height;
  int64_t width;
  Finish finish;
};

/// Makes one row of a filter's transformed values, for some input and output channels.
struct WinogradFilterRow {
  int form;
  int row;
  const float* taps;  // For each input and each tap, as many outputs as `out` has columns.
  Block out;          // The row's first value, with a row for each input. Its columns are one or two vectors.
  int64_t value_stride;
};

/// Tiles at their points, times some rows of the filter's values.
struct WinogradProduct {
  WinogradTiles inputs;
  int first_row;
  int last_row;
  const float* weights;    // The panels of each value in turn.
  WinogradTiles products;  // If they are as wide as one panel, they may replace the inputs.
  bool accumulates;
  const float* upcoming;  // To prefetch meanwhile.
  int64_t upcoming_floats;
};

/// softmax(x * scale + mask) along rows.
struct SoftmaxRows {
  Operand x;  // With column stride 1.
  float scale;
  Operand mask;  // Optional.
  bool zeroes_nan_rows;
  float* row_factors;  // If given, rows are left unnormalised and the factors that they lack are stored here.
  Block out;
  bool gives_logarithms = false;  // Needs `out` apart from `x`, and no scale or mask.
};

struct NormalizeRows {
  Operand x;  // With column stride 1.
  float epsilon;
  const float* scale;  // This and the three after it are optional.
  const float* bias;
  float* means;
  float* inverse_deviations;
  Block out;
  bool subtracts_mean = true;
};

/// A single row times packed panels. It gives the same bits as PanelProduct.
struct RowProduct {
  const float* a;
  int64_t depth;
  const float* panels;
  int64_t columns;
  float* out;  // With room for whole vectors.
};

/// The gates of an LSTM, or of a GRU that resets after its product, for one row and the default activations.
struct CellStep {
  int64_t hidden;
  float* sums;  // The state's products, gate after gate. They are overwritten.
  const float* projected;
  const float* inner_bias;  // A GRU's; optional.
  float* memory;            // An LSTM's.
  float* state;
};

/// The most rows that pass through the top of a decision tree together.
inline constexpr int64_t kSweepRows = 256;

/// How many cuts are compared with a key at once, and how many leaves' weights are looked up at once.
inline constexpr int64_t kLookupGroup = 16;

/// Each bin is the number of cuts that a key exceeds. Processors compare signed numbers, so cuts and bins have their
/// top bits flipped.
template <class Key>
struct KeyBinning {
  const Key* cuts;    // In order, in groups of kLookupGroup, ending with the highest key.
  const Key* pivots;  // One group, with the last cut of each; null if the cuts are only one.
  const Key* keys;
  int64_t key_stride;
  int64_t rows;
  int8_t* bins;
};

/// Rows that stand at exit `from` move to exit `to` if `(bin & mask) > limit`.
struct SweepStep {
  uint32_t column;
  int8_t mask;
  int8_t limit;
  uint8_t from;
  uint8_t to;
};

struct TreeSweep {
  const SweepStep* first;
  const SweepStep* last;
  bool has_masks;
  uint8_t start;
  const int8_t* bins;  // Aligned columns of kSweepRows each.
  int64_t rows;
  uint8_t* exits;  // With room for kSweepRows.
};

struct Kernels {
  int64_t lanes;
  int64_t panel_width;

  void (*multiply_panel)(const PanelProduct& product);

  /// For a matrix with contiguous rows: the product of `x` with each row, and the sum of the rows, each weighted.
  void (*dot_rows)(const float* x, const Operand& matrix, int64_t rows, int64_t columns, float* out);
  void (*mix_rows)(const float* weights, const Operand& matrix, int64_t rows, int64_t columns, float* out);

  /// Operands have column stride 0 or 1, and `out` may be one of them.
  void (*elementwise)(const Function& function, const Operand& a, const Operand& b, const Block& out);

  /// `x` times `factors`, finished. All operands have column stride 1, but for `factors`, which may have 0.
  void (*scale_and_finish)(const Operand& x, const Operand& factors, const Finish& finish, const Block& out);

  /// Writes the transpose of a matrix of `out.columns` contiguous rows. Any 32-bit elements pass unchanged.
  void (*transpose)(const float* from, int64_t from_stride, const Block& out);

  /// These convert as many leading elements as they can, which may be none, and return that number.
  int64_t (*widen)(Storage storage, const void* from, float* to, int64_t count);
  int64_t (*narrow)(Storage storage, const float* from, void* to, int64_t count);

  /// Each row of `out` is a pixel.
  void (*depthwise)(const Taps& taps, const GroupWeights& weights, const Finish& finish, const Block& out);
  void (*pool)(Reduction reduction, const Taps& taps, const Block& out);

  /// Each tap is a run of `depth` elements. `weights` holds, for each column of `out`, all taps' runs.
  void (*dot_windows)(const Taps& taps, int64_t depth, const float* weights, const Block& out);

  void (*depthwise_rows)(const DepthwiseRows& rows);
  void (*depthwise_levels)(const DepthwiseLevels& job);
  void (*convolve_planar_row)(const PlanarRow& row);

  /// Transforms tiles that lie side by side, the first with its corner at (top, left).
  void (*winograd_input)(const Plane& image, int64_t top, int64_t left, const WinogradTiles& tiles);

  void (*winograd_filter)(const WinogradFilterRow& row);
  void (*winograd_multiply)(const WinogradProduct& product);

  /// Returns a bit for each tile that is not finite.
  uint64_t (*winograd_output)(const WinogradTiles& tiles, const WinogradOutput& out);

  void (*multiply_row)(const RowProduct& product);
  void (*step_lstm)(const CellStep& step);
  void (*step_gru)(const CellStep& step);

  void (*bin_narrow_keys)(const KeyBinning<uint32_t>& binning);
  void (*bin_wide_keys)(const KeyBinning<uint64_t>& binning);
  void (*sweep_tree)(const TreeSweep& sweep);

  /// Keeps the pairs whose place is not negative, and returns their number. Both lists need room for whole vectors.
  int64_t (*drop_arrived_walks)(int32_t* places, int32_t* walks, int64_t count);

  /// Adds `weights[exits[row]]` to each row's sum. It works on whole vectors of up to kSweepRows rows, and reads whole
  /// groups of kLookupGroup weights.
  void (*add_leaf_weights)(const float* weights, int64_t leaves, const uint8_t* exits, int64_t rows, float* sums);

  void (*softmax)(const SoftmaxRows& rows);
  void (*normalize)(const NormalizeRows& rows);

  /// One result for each row, or for each column, of a matrix with contiguous rows.
  void (*reduce_rows)(Reduction reduction, const Operand& x, int64_t rows, int64_t columns, float* out);
  void (*reduce_columns)(Reduction reduction, const Operand& x, int64_t rows, int64_t columns, float* out);
};

/// The rows of A that the matrix kernel holds in registers at once, on every instruction set.
inline constexpr int64_t kTileRows = 6;

/// The best kernels that the processor and ORTOLAN_ISA allow.
const Kernels& kernels();

}  // namespace ortolan
