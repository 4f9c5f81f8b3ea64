// For what a composition must refuse although the nodes that it is made of would not, and which may be known only when
// the model runs.
#pragma once

#include "ops/compose.h"

namespace ortolan {

/// `x`, once every element of `condition` is true. Otherwise the node fails with `reason`.
Expr checked(const Expr& x, const Expr& condition, std::string reason);

/// Rows of a table. Unlike Gather's, these numbers cannot count from the end.
Expr rows_at(const Expr& table, const Expr& numbers);

}  // namespace ortolan
