#include "ops/operators.h"

namespace ortolan {

const Registry& standard_operators() {
  static const Registry registry = [] {
    Registry all;
    add_activations(all);
    add_arithmetic(all);
    add_casts(all);
    add_convolution(all);
    add_transposed_convolution(all);
    add_gathers(all);
    add_generators(all);
    add_logic(all);
    add_matrix_products(all);
    add_normalization(all);
    add_pooling(all);
    add_reductions(all);
    add_resizing(all);
    add_shape_queries(all);
    add_slicing(all);
    add_views(all);
    return all;
  }();
  return registry;
}

}  // namespace ortolan
