#pragma once

#include "graph/graph.h"

namespace ortolan {

/// Where, as indices into `nodes`, segments should end so that a cache which grows with every token leaves most of them
/// as they were bound. Empty for a graph with no such cache.
std::vector<size_t> cuts_around_caches(const Graph& graph, std::span<const Node* const> nodes);

}  // namespace ortolan
