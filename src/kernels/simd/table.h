// This instruction set's entries of the Kernels table, which describes them.
#pragma once

#include "kernels/simd/vector.h"

namespace ortolan::ORTOLAN_TARGET {

// A tile of 6 x kPanelVectors sums takes three quarters of the registers, leaving room for a row of B and a value of A.
inline constexpr int kPanelVectors = kRegisters / 8;

void multiply_panel(const PanelProduct& product);
void dot_rows(const float* x, const Operand& matrix, int64_t rows, int64_t columns, float* out);
void mix_rows(const float* weights, const Operand& matrix, int64_t rows, int64_t columns, float* out);
void elementwise(const Function& function, const Operand& a, const Operand& b, const Block& out);
void scale_and_finish(const Operand& x, const Operand& factors, const Finish& finish, const Block& out);
void transpose(const float* from, int64_t from_stride, const Block& out);
int64_t widen(Storage storage, const void* from, float* to, int64_t count);
int64_t narrow(Storage storage, const float* from, void* to, int64_t count);
void depthwise(const Taps& taps, const GroupWeights& weights, const Finish& finish, const Block& out);
void pool(Reduction reduction, const Taps& taps, const Block& out);
void dot_windows(const Taps& taps, int64_t depth, const float* weights, const Block& out);
void depthwise_rows(const DepthwiseRows& rows);
void depthwise_levels(const DepthwiseLevels& job);
void convolve_planar_row(const PlanarRow& row);
void winograd_input(const Plane& image, int64_t top, int64_t left, const WinogradTiles& tiles);
void winograd_filter(const WinogradFilterRow& job);
void winograd_multiply(const WinogradProduct& product);
uint64_t winograd_output(const WinogradTiles& tiles, const WinogradOutput& out);
void multiply_row(const RowProduct& product);
void step_lstm(const CellStep& step);
void step_gru(const CellStep& step);
void bin_narrow_keys(const KeyBinning<uint32_t>& binning);
void bin_wide_keys(const KeyBinning<uint64_t>& binning);
void sweep_tree(const TreeSweep& sweep);
int64_t drop_arrived_walks(int32_t* places, int32_t* walks, int64_t count);
void add_leaf_weights(const float* weights, int64_t leaves, const uint8_t* exits, int64_t rows, float* sums);
void softmax(const SoftmaxRows& rows);
void normalize(const NormalizeRows& rows);
void reduce_rows(Reduction reduction, const Operand& x, int64_t rows, int64_t columns, float* out);
void reduce_columns(Reduction reduction, const Operand& x, int64_t rows, int64_t columns, float* out);

extern const Kernels kKernels;

}  // namespace ortolan::ORTOLAN_TARGET
