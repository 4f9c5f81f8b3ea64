#include "kernels/simd/integer/table.h"

namespace ortolan::ORTOLAN_TARGET {

static_assert(kLanes == ORTOLAN_TARGET_LANES, "the compiler flags do not give Highway the intended instruction set");

constinit const IntegerKernels kIntegerKernels{
    .name = ORTOLAN_TARGET_NAME,
    .lanes = kLanes,
    .has_dot_product = kHasDotProduct,
    .block_panel_width = kBlockPanelVectors * kLanes,
    .byte_panel_width = kBytePanelWidth,
    .byte_tile_rows = kByteTileRows,
    .scale_row = scale_row,
    .multiply_blocks = multiply_blocks,
    .dequantize_blocks = dequantize_blocks,
    .survey_panel = survey_panel,
    .prepare_tile = prepare_tile,
    .multiply_bytes = multiply_bytes,
    .multiply_bytes_directly = multiply_bytes_directly,
    .depthwise = depthwise_bytes,
    .winograd_input = winograd_bytes_input,
    .winograd_panel = winograd_bytes_panel,
    .convert = convert_sums,
    .requantize = requantize,
    .find_extremes = find_extremes,
    .quantize = quantize,
    .look_up = look_up_levels,
};

}  // namespace ortolan::ORTOLAN_TARGET
