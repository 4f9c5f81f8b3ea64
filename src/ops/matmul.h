#pragma once

#include "graph/inference.h"

namespace ortolan {

/// The shape that NumPy's matmul gives.
Dims matmul_shape(Dims a, Dims b);

}  // namespace ortolan
