#include "runtime/plan.h"

#include "ops/operators.h"
#include "rewrite/rewrite.h"
#include "runtime/cuts.h"
#include "runtime/devices.h"
#include "runtime/placement.h"
#include "runtime/runner.h"
#include "runtime/weights.h"

namespace ortolan {

Plan::Plan(Graph graph, const Setting& setting) : graph_(std::move(graph)), setting_(setting) {
  const auto compile = [&](Graph body) {
    // A loop's body may be compiled several times, and so may each loop within it, every time.
    constexpr int64_t kMostNodes = 2'000'000;
    constexpr int64_t kNodesWorthAGraph = 20;
    *setting.subgraph_nodes += std::ssize(body.nodes()) + kNodesWorthAGraph;
    if (*setting.subgraph_nodes > kMostNodes)
      fail(ErrorKind::InvalidModel, "the model's subgraphs come to more than {} nodes", kMostNodes);
    Setting inner = setting;
    inner.is_subgraph = true;
    inner.accelerator = nullptr;
    return std::make_shared<Runner>(std::move(body), inner);
  };
  Lowering lowering(graph_, {standard_operators(), compile, setting.is_subgraph});
  if (setting.rewrites) {
    written_nodes_ = rewrite(lowering, setting.precision, setting.threads);
  } else {
    lowering.run([&](const Node& node) { written_nodes_.push_back(node); });
  }
  index_nodes();
  if (accelerator() != nullptr) place_on_device();
  // On a device, each cut would be a wait.
  if (setting.rewrites && accelerator() == nullptr) cuts_ = cuts_around_caches(graph_, nodes_);
  prepare_weights(graph_, setting.threads, [&](const Node& node) { return !runs_on_device(node); });
  if (accelerator() != nullptr) upload_weights();
}

void Plan::place_on_device() {
  const std::vector<bool> on_device = place_nodes(graph_, nodes_);
  for (size_t index = 0; index < nodes_.size(); ++index) {
    const Node& node = *nodes_[index];
    for (const Value* output : node.outputs) usages_[output->id].is_made_on_device = on_device[index];
    for (const Value* input : node.inputs) {
      if (input != nullptr && !on_device[index] && !node.op->reads_only_shapes())
        usages_[input->id].is_read_on_host = true;
    }
  }
}

DataType Plan::type_on_device(const Value& value) const {
  return rewrites() ? value.narrow_type.value_or(value.info.type) : value.info.type;
}

void Plan::upload_weights() {
  using Form = std::pair<const Value*, std::vector<size_t>>;  // A weight, and its order in memory.
  std::map<Form, std::vector<Tensor*>> uses;
  for (const Node* node : nodes_) {
    for (size_t index = 0; runs_on_device(*node) && index < node->inputs.size(); ++index) {
      const Value* weight = node->inputs[index];
      if (weight == nullptr || !usage(*weight).is_constant) continue;
      const Axes order = node->op->order_on_device(index, weight->info.data.shape());
      uses[{weight, {order.begin(), order.end()}}].push_back(&device_weights_[{node, index}]);
    }
  }
  const std::vector<std::pair<Form, std::vector<Tensor*>>> uploads(uses.begin(), uses.end());
  threads().for_each(std::ssize(uploads), [&](int64_t index) {
    const auto& [weight, order] = uploads[index].first;
    const Tensor copy =
        upload_in_order(*accelerator(), weight->info.data, type_on_device(*weight), {order.begin(), order.end()});
    for (Tensor* use : uploads[index].second) *use = copy;
  });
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

}  // namespace ortolan
