#pragma once

#include "base/threads.h"
#include "graph/graph.h"

namespace ortolan {

/// Runs one node at once on inputs that carry their data, allocating as it goes. An output may share an input's memory.
/// This serves constant folding, shape arithmetic at bind, and nodes that cannot be planned ahead.
std::vector<Tensor> evaluate(const Node& node, const Inputs& inputs, Threads threads);

}  // namespace ortolan
