// From a graph to a faster one that gives the same results for every input that the first accepts.
#pragma once

#include "base/threads.h"
#include "graph/graph.h"

namespace ortolan {

/// Infers types and shapes, and changes nothing else.
void infer_only(Graph& graph);

/// Infers, then runs all the passes below in their order.
void rewrite(Graph& graph, Threads threads);

/// Infers each node, and then folds it away if its result is known: as a constant, or as an expression over shapes.
void simplify(Graph& graph, Threads threads);

/// Recognises functions that exporters spell out in several nodes.
void recognize_activations(Graph& graph);
void recognize_layer_normalization(Graph& graph);
void recognize_attention(Graph& graph);

/// Has a Concat take a whole tensor in place of all its pieces.
void rejoin_splits(Graph& graph);

/// Lets convolutions round differently wherever nothing depends on their results being exact.
void allow_fast_convolution(Graph& graph);

/// Merges runs of float32 elementwise nodes into one program, and then programs into the products before them.
void fuse_chains(Graph& graph);
void fuse_epilogues(Graph& graph);

}  // namespace ortolan
