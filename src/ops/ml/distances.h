#pragma once

#include "ops/compose.h"

namespace ortolan {

/// [rows of a, rows of b]: the squared distances.
Expr squared_distances(const Expr& a, const Expr& b);

}  // namespace ortolan
