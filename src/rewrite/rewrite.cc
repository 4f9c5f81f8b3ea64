#include "rewrite/rewrite.h"

#include "graph/symbols.h"

namespace ortolan {

void infer_only(Graph& graph) {
  Symbols symbols(graph);
  for (const Node& node : graph.nodes()) infer(node, symbols);
}

void rewrite(Graph& graph, Threads threads) {
  simplify(graph, threads);
  recognize_activations(graph);
  recognize_layer_normalization(graph);
  recognize_attention(graph);
  rejoin_splits(graph);
  allow_fast_convolution(graph);
  fuse_chains(graph);
  fuse_epilogues(graph);
}

}  // namespace ortolan
