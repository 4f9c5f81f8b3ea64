#pragma once

#include "ops/compose.h"

namespace ortolan {

/// Adds an axis of `depth` elements, which are `values[1]` at each int64 index and `values[0]` elsewhere. An index that
/// is out of range, as a negative one is, marks nothing.
Expr one_hot(const Expr& indices, const Size& depth, const Expr& values, int64_t axis);

}  // namespace ortolan
