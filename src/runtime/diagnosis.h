// Explaining a failed run in the model's own terms.
#pragma once

#include "graph/graph.h"

namespace ortolan {

/// Throws the error that the nodes as they were written give for inputs of these shapes, if any, with the axes of the
/// inputs that led to it. A fused node is not the user's, so its own error would not do.
void check_as_written(const Graph& graph, std::span<const Node> written, std::span<const Tensor* const> inputs);

/// For the end of a reason, such as " ('ids32' comes from 'ids')". Empty if the node reads no integers made from
/// others.
std::string sources_of_indices(const Node& node);

}  // namespace ortolan
