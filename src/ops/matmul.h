#pragma once

#include "graph/operator.h"

namespace ortolan {

/// The shape that NumPy's matmul gives.
Dims matmul_shape(Dims a, Dims b);

/// For a MatMul, or a Gemm that neither transposes A nor scales anything: whether it transposes B.
std::optional<bool> transposes_weights_if_plain(const Operator& op);

}  // namespace ortolan
