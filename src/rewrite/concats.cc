#include <map>

#include "ops/slicing.h"
#include "rewrite/rewrite.h"

namespace ortolan {

void rejoin_splits(Graph& graph) {
  graph.edit([&](Node& node) {
    const std::optional<size_t> rank = node.output().rank();
    if (!rank || !node.op->joins_inputs()) return;
    const size_t axis = node.op->joined_axis(*rank);

    std::vector<Value*> inputs;
    for (std::span<Value* const> rest = node.inputs; !rest.empty();) {
      const Node* producer = rest[0]->producer;
      const auto* split = producer == nullptr ? nullptr : producer->as<Split>();
      const bool is_whole = split != nullptr && split->axis(*rank) == axis && rest.size() >= producer->outputs.size() &&
                            std::ranges::equal(producer->outputs, rest.first(producer->outputs.size()));
      inputs.push_back(is_whole ? producer->inputs[0] : rest[0]);
      rest = rest.subspan(is_whole ? producer->outputs.size() : 1);
    }
    graph.redefine(node, node.type, node.op, std::move(inputs));
  });
}

void nest_growing_concats(Graph& graph) {
  struct Joined {
    std::vector<Value*> inputs;
    Value* output;
  };
  std::map<std::pair<const Value*, size_t>, Joined> latest;  // By first input and axis.
  graph.edit([&](Node& node) {
    const std::optional<size_t> rank = node.output().rank();
    if (!rank || !node.op->joins_inputs() || node.inputs.empty()) return;
    const Joined earlier =
        std::exchange(latest[{node.inputs[0], node.op->joined_axis(*rank)}], {node.inputs, &node.output()});
    const size_t shared = earlier.inputs.size();
    if (shared < 2 || shared >= node.inputs.size() ||
        !std::ranges::equal(earlier.inputs, std::span(node.inputs).first(shared)))
      return;

    std::vector<Value*> inputs{earlier.output};
    std::ranges::copy(std::span(node.inputs).subspan(shared), std::back_inserter(inputs));
    graph.redefine(node, node.type, node.op, std::move(inputs));
  });
}

}  // namespace ortolan
