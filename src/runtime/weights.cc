#include "runtime/weights.h"

#include <atomic>

namespace ortolan {
namespace {

using UseCounts = std::vector<std::atomic<int>>;

class NodePreparation final : public Preparation {
 public:
  NodePreparation(const Node& node, WeightArena& arena, UseCounts& uses_left)
      : node_(node), inputs_(node.input_infos()), arena_(arena), uses_left_(uses_left) {}

  Tensor take_constant(size_t index) override {
    if (!inputs_.has(index) || !node_.inputs[index]->is_constant()) return {};
    Value& value = *node_.inputs[index];
    Tensor tensor = value.load();
    --uses_left_[value.id];
    if (value.use_count == 1) value.drop_weights();  // No other thread can be looking at it.
    return tensor;
  }

  Memory allocate(size_t bytes) override { return arena_.allocate(bytes); }
  const Inputs& inputs() const override { return inputs_; }

 private:
  const Node& node_;
  Inputs inputs_;
  WeightArena& arena_;
  UseCounts& uses_left_;
};

}  // namespace

void prepare_weights(Graph& graph, Threads threads) {
  std::deque<Value>& values = graph.values();
  UseCounts uses_left(values.size());
  double weight_count = 0;
  for (const Value& value : values) {
    uses_left[value.id] = value.use_count;
    if (value.is_constant()) weight_count += static_cast<double>(product(*value.info.shape).number());
  }
  threads = threads.for_cycles(weight_count / 8);

  std::vector<Node*> nodes;
  for (Node& node : graph.nodes()) nodes.push_back(&node);
  WeightArena arena;
  threads.for_each(std::ssize(nodes), [&](int64_t index) {
    Node& node = *nodes[index];
    NodePreparation preparation(node, arena, uses_left);
    OperatorPtr prepared = at_node(node, preparation.inputs(), [&] { return node.op->prepare(preparation); });
    if (prepared) node.op = std::move(prepared);
  });

  threads.for_each(std::ssize(values), [&](int64_t id) {
    Value& value = values[id];
    if (uses_left[id] == 0) value.drop_weights();
    if (value.read_data) value.info.data = std::exchange(value.read_data, nullptr)();
  });
}

}  // namespace ortolan
