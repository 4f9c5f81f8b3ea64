#pragma once

#include "base/threads.h"
#include "graph/graph.h"

namespace ortolan {

/// Lets every operator pack its weights, and reads the constants that are still needed as they are. Each is read,
/// packed and freed on its own, so the peak is one copy; afterwards nothing refers to the model's file.
void prepare_weights(Graph& graph, Threads threads, FunctionRef<bool(const Node&)> runs_on_cpu);

}  // namespace ortolan
