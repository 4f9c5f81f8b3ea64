// From a graph to a faster one that gives the same results for every input that the first accepts.
#pragma once

#include <ortolan/options.h>

#include "base/threads.h"
#include "graph/lowering.h"

namespace ortolan {

/// Lowers the graph and runs all the passes below, in their order. Returns its nodes as they were before any rewrite.
std::vector<Node> rewrite(Lowering& lowering, Precision precision, Threads threads);

/// Lowers each node, and then folds it away if its result is known: as a constant, or as an expression over shapes.
std::vector<Node> simplify(Lowering& lowering, Threads threads);

/// Multiplies the levels of dequantised tensors in place of their floats, and requantises the sums in the same step.
void use_integer_products(Graph& graph);

/// Has the operators between quantised layers move levels or look them up, in place of computing with floats.
void keep_levels(Graph& graph);

/// Moves a scale and a shift for each channel, as BatchNormalization leaves them, into a convolution's weights.
void fold_into_convolutions(Graph& graph);

/// Recognises functions that exporters spell out in several nodes.
void recognize_activations(Graph& graph);
void recognize_layer_normalization(Graph& graph);
void recognize_rotations(Graph& graph);
void recognize_attention(Graph& graph);

/// Has attention read keys and values where they lie, in place of a copy for each query head that shares them.
void share_key_heads(Graph& graph);

/// Has a Concat take a whole tensor in place of all its pieces.
void rejoin_splits(Graph& graph);

/// Has a Concat take an earlier one in place of the inputs that both start with, as in DenseNet, so that all of them
/// lie in one buffer.
void nest_growing_concats(Graph& graph);

/// Lets products and convolutions round differently wherever nothing depends on their results being exact.
void allow_fast_products(Graph& graph, Precision precision, bool is_subgraph);

/// Merges runs of float32 elementwise nodes into one program, and then programs into the products before them.
void fuse_chains(Graph& graph);
void fuse_epilogues(Graph& graph);

/// Has programs read and write other types than float32. It comes last, as the passes above expect only float32.
void fuse_casts(Graph& graph);

}  // namespace ortolan
