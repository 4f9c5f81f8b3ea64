#pragma once

#include <ortolan/custom_operator.h>

#include "graph/registry.h"

namespace ortolan {

/// Registers a user's operator, in place of any that has the name.
void add_custom_operator(Registry& registry, const std::string& name, CustomOperator custom);

}  // namespace ortolan
