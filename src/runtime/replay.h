// Trying shapes on the nodes as they were written, without computing anything.
#pragma once

#include "graph/graph.h"

namespace ortolan {

struct Clash {
  const Node* node;
  Error error;
};

/// Runs the shape rules from these inputs on.
std::optional<Clash> find_clash(const Graph& graph, std::span<const Node> written, std::span<const TensorInfo> inputs);

}  // namespace ortolan
