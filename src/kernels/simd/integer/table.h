// This instruction set's entries of the IntegerKernels table, which describes them.
#pragma once

#include "kernels/simd/integer/dot.h"

namespace ortolan::ORTOLAN_TARGET {

// Beside a tile's sums, the registers hold a row of weights, an activation, a product and a constant.
inline constexpr int kBlockPanelVectors = 2;
inline constexpr int kBlockTileRows = kRegisters == 16 ? 4 : 8;
inline constexpr int kBytePanelVectors = kRegisters / 8;
inline constexpr int64_t kBytePanelWidth = kBytePanelVectors * kLanes;
inline constexpr int kByteTileRows = kRegisters == 16 ? 5 : 6;

void scale_row(const float* x, int64_t length, int parts, const ScaledRows& out);
void multiply_blocks(const BlockProduct& product);
void dequantize_blocks(const BlockPanel& panel, const Block& out);
void survey_panel(const uint8_t* panel, int64_t groups, int32_t* column_sums, int32_t* energies);
void prepare_tile(const ByteRows& rows, const int32_t* weight_energies, ByteTile& tile);
void multiply_bytes(const ByteProduct& product);
void multiply_bytes_directly(const DirectByteProduct& product);
void depthwise_bytes(const DepthwiseBytes& depthwise);
void winograd_bytes_input(const WinogradBytes& job);
void winograd_bytes_panel(const WinogradBytes& job);
void convert_sums(const Sums& sums, const Operand& factors, const Finish& finish, const Block& out);
void requantize(const Sums& sums, const Requantization& requantization);
void find_extremes(const float* x, int64_t count, float& low, float& high);
void quantize(const float* x, int64_t count, float scale, const LevelRange& range, uint8_t* out);
void look_up_levels(const uint8_t* table, const uint8_t* levels, int64_t count, uint8_t* out);

extern const IntegerKernels kIntegerKernels;

}  // namespace ortolan::ORTOLAN_TARGET
