#pragma once

#include "graph/registry.h"

namespace ortolan {

/// Every operator that a model may use.
const Registry& standard_operators();

// Each family registers its own operators, at the end of its file.
void add_activations(Registry& registry);
void add_arithmetic(Registry& registry);
void add_casts(Registry& registry);
void add_collections(Registry& registry);
void add_columns(Registry& registry);
void add_control(Registry& registry);
void add_convolution(Registry& registry);
void add_cumulatives(Registry& registry);
void add_dropped_operators(Registry& registry);
void add_dynamic_quantization(Registry& registry);
void add_einsum(Registry& registry);
void add_features(Registry& registry);
void add_functions(Registry& registry);
void add_fused_attention(Registry& registry);
void add_fused_operators(Registry& registry);
void add_gathers(Registry& registry);
void add_generators(Registry& registry);
void add_grid_sampling(Registry& registry);
void add_linear_algebra(Registry& registry);
void add_linear_attention(Registry& registry);
void add_linear_models(Registry& registry);
void add_logic(Registry& registry);
void add_maps(Registry& registry);
void add_matmul_nbits(Registry& registry);
void add_matrix_products(Registry& registry);
void add_ngrams(Registry& registry);
void add_normalization(Registry& registry);
void add_padding(Registry& registry);
void add_pooling(Registry& registry);
void add_quantization(Registry& registry);
void add_quantized_operators(Registry& registry);
void add_random(Registry& registry);
void add_ranking(Registry& registry);
void add_rearrangements(Registry& registry);
void add_recurrent_layers(Registry& registry);
void add_reductions(Registry& registry);
void add_region_pooling(Registry& registry);
void add_resizing(Registry& registry);
void add_scan(Registry& registry);
void add_scatters(Registry& registry);
void add_searching(Registry& registry);
void add_shape_queries(Registry& registry);
void add_signal_processing(Registry& registry);
void add_slicing(Registry& registry);
void add_statistics(Registry& registry);
void add_strings(Registry& registry);
void add_suppression(Registry& registry);
void add_transformers(Registry& registry);
void add_transposed_convolution(Registry& registry);
void add_trees(Registry& registry);
void add_views(Registry& registry);

}  // namespace ortolan
