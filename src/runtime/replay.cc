#include "runtime/replay.h"

#include <unordered_map>

#include "graph/symbols.h"

namespace ortolan {

std::optional<Clash> find_clash(const Graph& graph, std::span<const Node> written, std::span<const TensorInfo> inputs) {
  std::unordered_map<const Value*, TensorInfo> infos;
  for (size_t index = 0; index < inputs.size(); ++index) infos[graph.inputs()[index]] = inputs[index];
  const auto known_inputs = [&](const Node& node) {
    SmallVector<const TensorInfo*> known;
    for (const Value* input : node.inputs) {
      const auto found = infos.find(input);
      known.push_back(found != infos.end() ? &found->second : input != nullptr ? &input->info : nullptr);
    }
    return Inputs(std::move(known));
  };

  for (const Node& node : written) {
    if (node.output().info.data) continue;  // It was folded.
    SmallVector<TensorInfo*> results;
    for (const Value* output : node.outputs)
      results.push_back(&(infos[output] = {output->info.type, std::nullopt, std::nullopt, output->info.item}));
    Inference inference(known_inputs(node), std::move(results));
    const Node& own = node.origin ? *node.origin : node;
    try {
      at_node(own, known_inputs(own), [&] { infer_shapes_and_contents(*node.op, inference); });
    } catch (const Error& error) {
      return Clash{&own, error};
    }
  }
  return std::nullopt;
}

}  // namespace ortolan
