#include "runtime/plan.h"

#include <unordered_map>

#include "graph/symbols.h"
#include "ops/operators.h"
#include "rewrite/rewrite.h"
#include "runtime/cuts.h"
#include "runtime/runner.h"
#include "runtime/weights.h"

namespace ortolan {

Plan::Plan(Graph graph, const Setting& setting) : graph_(std::move(graph)), setting_(setting) {
  const auto compile = [&](Graph body) {
    return std::make_shared<Runner>(
        std::move(body), Setting{setting.rewrites, setting.precision, setting.threads, setting.allocator, true});
  };
  Lowering lowering(graph_, {standard_operators(), compile, setting.is_subgraph});
  if (setting.rewrites) {
    written_nodes_ = rewrite(lowering, setting.precision, setting.threads);
  } else {
    lowering.run([&](const Node& node) { written_nodes_.push_back(node); });
  }
  index_nodes();
  if (setting.rewrites) cuts_ = cuts_around_caches(graph_, nodes_);
  prepare_weights(graph_, setting.threads);
}

void Plan::index_nodes() {
  usages_.resize(graph_.values().size());
  for (const Value& value : graph_.values()) usages_[value.id].is_constant = value.is_constant();
  for (const Node& node : graph_.nodes()) {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] == nullptr) continue;
      Usage& usage = usages_[node.inputs[index]->id];
      usage.last_reader = nodes_.size();
      if (node.op->reads_only_shapes()) ++usage.shape_readers;
      if (usage.joiner != nullptr || !node.op->joins_inputs()) continue;
      usage.joiner = &node;
      usage.joiner_input = index;
    }
    nodes_.push_back(&node);
  }
  for (const Value* output : graph_.outputs()) usages_[output->id].last_reader = nodes_.size();
}

std::span<const Node* const> Plan::nodes_until_cut(size_t begin) const {
  const auto cut = std::ranges::upper_bound(cuts_, begin);
  return std::span(nodes_).first(cut == cuts_.end() ? nodes_.size() : *cut).subspan(begin);
}

std::optional<size_t> Plan::input_updated_by(size_t output) const {
  const Node* node = graph_.outputs()[output]->producer;
  if (node == nullptr || !node->op->can_update_in_place()) return std::nullopt;
  const Value* old = node->inputs[0];
  const auto found = std::ranges::find(graph_.inputs(), old);
  if (found == graph_.inputs().end() || old->use_count - usage(*old).shape_readers > 1) return std::nullopt;
  return found - graph_.inputs().begin();
}

void Plan::check_as_written(std::span<const Tensor* const> inputs) const {
  std::unordered_map<const Value*, TensorInfo> infos;
  for (size_t index = 0; index < inputs.size(); ++index) {
    TensorInfo& info = infos[graph_.inputs()[index]] = TensorInfo::of(*inputs[index]);
    if (inputs[index]->element_count() > kMostFollowedElements) info.data = {};
  }
  const auto known_inputs = [&](const Node& node) {
    SmallVector<const TensorInfo*> known;
    for (const Value* input : node.inputs) {
      const auto found = infos.find(input);
      known.push_back(found != infos.end() ? &found->second : input != nullptr ? &input->info : nullptr);
    }
    return Inputs(std::move(known));
  };

  for (const Node& node : written_nodes_) {
    if (node.output().info.data) continue;  // It was folded.
    SmallVector<TensorInfo*> results;
    for (const Value* output : node.outputs)
      results.push_back(&(infos[output] = {output->info.type, std::nullopt, std::nullopt, output->info.item}));
    Inference inference(known_inputs(node), std::move(results));
    const Node& own = node.origin ? *node.origin : node;
    at_node(own, known_inputs(own), [&] { infer_shapes_and_contents(*node.op, inference); });
  }
}

}  // namespace ortolan
