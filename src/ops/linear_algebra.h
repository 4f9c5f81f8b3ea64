#pragma once

#include "graph/builder.h"

namespace ortolan {

// For the types that the matrix engine lacks.
void plain_matmul(Builder& node);
void plain_gemm(Builder& node);

}  // namespace ortolan
