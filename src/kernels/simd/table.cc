#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {

static_assert(kLanes == ORTOLAN_TARGET_LANES, "the compiler flags do not give Highway the intended instruction set");

constinit const Kernels kKernels{
    .lanes = kLanes,
    .panel_width = kPanelVectors * kLanes,
    .multiply_panel = multiply_panel,
    .dot_rows = dot_rows,
    .mix_rows = mix_rows,
    .elementwise = elementwise,
    .scale_and_finish = scale_and_finish,
    .transpose = transpose,
    .widen = widen,
    .narrow = narrow,
    .depthwise = depthwise,
    .pool = pool,
    .dot_windows = dot_windows,
    .depthwise_rows = depthwise_rows,
    .depthwise_levels = depthwise_levels,
    .convolve_planar_row = convolve_planar_row,
    .winograd_input = winograd_input,
    .winograd_filter = winograd_filter,
    .winograd_multiply = winograd_multiply,
    .winograd_output = winograd_output,
    .multiply_row = multiply_row,
    .step_lstm = step_lstm,
    .step_gru = step_gru,
    .bin_narrow_keys = bin_narrow_keys,
    .bin_wide_keys = bin_wide_keys,
    .sweep_tree = sweep_tree,
    .drop_arrived_walks = drop_arrived_walks,
    .add_leaf_weights = add_leaf_weights,
    .softmax = softmax,
    .normalize = normalize,
    .reduce_rows = reduce_rows,
    .reduce_columns = reduce_columns,
};

}  // namespace ortolan::ORTOLAN_TARGET
