#include "runtime/cuts.h"

#include <unordered_set>

namespace ortolan {
namespace {

using SymbolSet = std::unordered_set<int>;

/// The sizes of inputs that come out again, larger along that axis.
SymbolSet growing_symbols(const Graph& graph) {
  SymbolSet symbols;
  for (const Value* output : graph.outputs()) {
    const Node* node = output->producer;
    if (node == nullptr || !(node->op->joins_inputs() || node->op->can_update_in_place())) continue;
    const Value& past = *node->inputs[0];
    if (past.producer != nullptr || !past.rank() || past.rank() != output->rank()) continue;
    for (size_t axis = 0; axis < past.info.shape->size(); ++axis) {
      const Dim& size = (*past.info.shape)[axis];
      const bool grows =
          node->op->joins_inputs() ? axis == node->op->joined_axis(*past.rank()) : size != (*output->info.shape)[axis];
      if (grows) size.for_each_symbol([&](int id) { symbols.insert(id); });
    }
  }
  return symbols;
}

bool mentions_any(const Node& node, const SymbolSet& symbols) {
  bool found = false;
  for (const std::vector<Value*>* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) {
      if (value == nullptr || !value->info.shape) continue;
      for (const Dim& size : *value->info.shape) size.for_each_symbol([&](int id) { found |= symbols.contains(id); });
    }
  }
  return found;
}

}  // namespace

std::vector<size_t> cuts_around_caches(const Graph& graph, std::span<const Node* const> nodes) {
  constexpr size_t kFewestNodesWorthASegment = 8;
  const SymbolSet growing = growing_symbols(graph);
  if (growing.empty()) return {};
  std::vector<size_t> cuts;
  size_t first_steady = 0;
  for (size_t index = 0; index <= nodes.size(); ++index) {
    if (index < nodes.size() && !mentions_any(*nodes[index], growing)) continue;
    if (index - first_steady >= kFewestNodesWorthASegment) cuts.insert(cuts.end(), {first_steady, index});
    first_steady = index + 1;
  }
  return cuts;
}

}  // namespace ortolan
