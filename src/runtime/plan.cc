#include "runtime/plan.h"

#include <unordered_map>

#include "graph/symbols.h"
#include "rewrite/rewrite.h"
#include "runtime/weights.h"

namespace ortolan {

Plan::Plan(Graph graph, bool rewrites, Threads threads) : graph_(std::move(graph)) {
  if (rewrites) {
    written_nodes_.assign(graph_.nodes().begin(), graph_.nodes().end());
    rewrite(graph_, threads);
  } else {
    infer_only(graph_);
  }
  index_nodes();
  prepare_weights(graph_, threads);
}

void Plan::index_nodes() {
  usages_.resize(graph_.values().size());
  for (const Value& value : graph_.values()) usages_[value.id].is_constant = value.is_constant();
  for (const Node& node : graph_.nodes()) {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] == nullptr) continue;
      Usage& usage = usages_[node.inputs[index]->id];
      usage.last_reader = nodes_.size();
      if (usage.joiner != nullptr || !node.op->joins_inputs()) continue;
      usage.joiner = &node;
      usage.joiner_input = index;
    }
    nodes_.push_back(&node);
  }
  for (const Value* output : graph_.outputs()) usages_[output->id].last_reader = nodes_.size();
}

void Plan::check_as_written(std::span<const Tensor* const> inputs) const {
  std::unordered_map<const Value*, TensorInfo> infos;
  for (size_t index = 0; index < inputs.size(); ++index) {
    TensorInfo& info = infos[graph_.inputs()[index]] = TensorInfo::of(*inputs[index]);
    if (inputs[index]->element_count() > kMostFollowedElements) info.data = {};
  }
  const auto info_of = [&](const Value* value) -> const TensorInfo* {
    const auto found = infos.find(value);
    return found != infos.end() ? &found->second : value != nullptr ? &value->info : nullptr;
  };

  for (const Node& node : written_nodes_) {
    if (node.output().info.data) continue;  // It was folded.
    SmallVector<const TensorInfo*> known;
    SmallVector<TensorInfo*> results;
    for (const Value* input : node.inputs) known.push_back(info_of(input));
    for (const Value* output : node.outputs) results.push_back(&infos[output]);
    Inference inference(Inputs(std::move(known)), std::move(results));
    infer(node, inference);
  }
}

}  // namespace ortolan
