#include "rewrite/rewrite.h"

namespace ortolan {

std::vector<Node> rewrite(Lowering& lowering, Precision precision, Threads threads) {
  std::vector<Node> written = simplify(lowering, threads);
  Graph& graph = lowering.graph();
  use_integer_products(graph);
  keep_levels(graph);
  fold_into_convolutions(graph);
  recognize_activations(graph);
  recognize_layer_normalization(graph);
  recognize_rotations(graph);
  recognize_attention(graph);
  share_key_heads(graph);
  rejoin_splits(graph);
  nest_growing_concats(graph);
  allow_fast_products(graph, precision, lowering.setting().is_subgraph);
  fuse_chains(graph);
  fuse_epilogues(graph);
  fuse_casts(graph);
  return written;
}

}  // namespace ortolan
