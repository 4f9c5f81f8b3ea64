#pragma once

#include "graph/registry.h"

namespace ortolan {

/// Every operator that a model may use.
const Registry& standard_operators();

// Each family registers its own operators, at the end of its file.
void add_activations(Registry& registry);
void add_arithmetic(Registry& registry);
void add_casts(Registry& registry);
void add_convolution(Registry& registry);
void add_transposed_convolution(Registry& registry);
void add_gathers(Registry& registry);
void add_generators(Registry& registry);
void add_logic(Registry& registry);
void add_matrix_products(Registry& registry);
void add_normalization(Registry& registry);
void add_pooling(Registry& registry);
void add_reductions(Registry& registry);
void add_resizing(Registry& registry);
void add_shape_queries(Registry& registry);
void add_slicing(Registry& registry);
void add_views(Registry& registry);

}  // namespace ortolan
