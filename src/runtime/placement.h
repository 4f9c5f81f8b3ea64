#pragma once

#include "graph/graph.h"

namespace ortolan {

/// For each of `nodes`, whether it is to run on a device.
std::vector<bool> place_nodes(const Graph& graph, std::span<const Node* const> nodes);

}  // namespace ortolan
