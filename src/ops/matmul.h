#pragma once

#include "graph/operator.h"

namespace ortolan {

/// The shape that NumPy's matmul gives.
Dims matmul_shape(Dims a, Dims b);

/// MatMul of int32s that are each a pair of int16s: see Arithmetic.
OperatorPtr matmul_of_pairs();

}  // namespace ortolan
