#include "ops/operators.h"

namespace ortolan {

const Registry& standard_operators() {
  // Never destroyed, so that a model can still be loaded while the process exits.
  static const Registry* const registry = [] {
    auto* all = new Registry;
    for (const auto add_family : {add_activations,
                                  add_arithmetic,
                                  add_casts,
                                  add_collections,
                                  add_columns,
                                  add_control,
                                  add_convolution,
                                  add_cumulatives,
                                  add_dropped_operators,
                                  add_dynamic_quantization,
                                  add_einsum,
                                  add_features,
                                  add_functions,
                                  add_fused_attention,
                                  add_fused_operators,
                                  add_gathers,
                                  add_generators,
                                  add_grid_sampling,
                                  add_linear_algebra,
                                  add_linear_attention,
                                  add_linear_models,
                                  add_logic,
                                  add_maps,
                                  add_matmul_nbits,
                                  add_matrix_products,
                                  add_ngrams,
                                  add_normalization,
                                  add_padding,
                                  add_pooling,
                                  add_quantization,
                                  add_quantized_operators,
                                  add_random,
                                  add_ranking,
                                  add_rearrangements,
                                  add_recurrent_layers,
                                  add_reductions,
                                  add_region_pooling,
                                  add_resizing,
                                  add_scan,
                                  add_scatters,
                                  add_searching,
                                  add_shape_queries,
                                  add_signal_processing,
                                  add_slicing,
                                  add_statistics,
                                  add_strings,
                                  add_suppression,
                                  add_transformers,
                                  add_transposed_convolution,
                                  add_trees,
                                  add_views})
      add_family(*all);
    return all;
  }();
  return *registry;
}

}  // namespace ortolan
