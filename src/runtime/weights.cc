#include "runtime/weights.h"

#include <atomic>
#include <map>
#include <utility>

#include "base/processor.h"
#include "base/weight_store.h"

namespace ortolan {
namespace {

/// What all nodes share while they are prepared, on any threads.
struct Packing {
  struct Form {
    std::mutex mutex;
    std::shared_ptr<const void> packed;
  };

  explicit Packing(size_t value_count) : uses_left(value_count) {}

  Form& form(const Value& value, const std::string& name) {
    const std::scoped_lock lock(mutex);
    return forms[{value.id, name}];
  }

  WeightArena arena;
  std::vector<std::atomic<int>> uses_left;
  std::mutex mutex;
  std::map<std::pair<size_t, std::string>, Form> forms;
};

class NodePreparation final : public Preparation {
 public:
  NodePreparation(const Node& node, Packing& packing) : node_(node), inputs_(node.input_infos()), packing_(packing) {}

  bool can_pack(size_t index) const override { return inputs_.has(index) && node_.inputs[index]->is_constant(); }
  const Inputs& inputs() const override { return inputs_; }

 private:
  std::shared_ptr<const void> pack_any(size_t index, const std::string& name, Make make) override {
    if (!can_pack(index)) return nullptr;
    Value& value = *node_.inputs[index];
    Packing::Form& form = packing_.form(value, name);
    const std::scoped_lock lock(form.mutex);
    if (!form.packed) {
      const Tensor weights = value.load();
      const auto allocate = [&](size_t bytes) { return packing_.arena.allocate(bytes); };
      form.packed = shared_form(weights, name, [&] { return make(weights, allocate); });
    }
    --packing_.uses_left[value.id];
    if (value.use_count == 1) value.drop_weights();  // No other thread can be looking at it.
    return form.packed;
  }

  const Node& node_;
  Inputs inputs_;
  Packing& packing_;
};

double constant_elements(const Node& node) {
  double count = 0;
  for (const Value* input : node.inputs) {
    if (input != nullptr && input->is_constant()) count += input->info.least_elements();
  }
  return count;
}

/// An empty tensor may have axes of any length, and a declared shape may be beyond any memory.
bool is_worth_preparing_for(const Value* input) {
  const double elements = input == nullptr ? 1 : input->info.least_elements();
  return elements > 0 && elements <= static_cast<double>(usable_memory());
}

}  // namespace

void prepare_weights(Graph& graph, Threads threads, FunctionRef<bool(const Node&)> runs_on_cpu) {
  std::deque<Value>& values = graph.values();
  Packing packing(values.size());
  double weight_count = 0;
  for (const Value& value : values) {
    packing.uses_left[value.id] = value.use_count;
    if (value.is_constant()) weight_count += value.info.least_elements();
  }
  threads = threads.for_cycles(weight_count / 8);

  // A weight is held twice while it is packed, so the largest go first, when the others take no memory yet.
  std::vector<std::pair<double, Node*>> nodes;
  for (Node& node : graph.nodes()) nodes.emplace_back(constant_elements(node), &node);
  std::ranges::sort(nodes, std::greater(), &std::pair<double, Node*>::first);
  std::atomic<size_t> next = 0;
  threads.for_each(std::ssize(nodes), [&](int64_t) {
    Node& node = *nodes[next++].second;
    if (!runs_on_cpu(node) || !std::ranges::all_of(node.inputs, is_worth_preparing_for)) return;
    NodePreparation preparation(node, packing);
    OperatorPtr prepared = at_node(node, preparation.inputs(), [&] { return node.op->prepare(preparation); });
    if (prepared) node.op = std::move(prepared);
  });

  threads.for_each(std::ssize(values), [&](int64_t id) {
    Value& value = values[id];
    if (packing.uses_left[id] == 0) value.drop_weights();
    if (value.read_data) value.info.data = std::exchange(value.read_data, nullptr)();
    const bool is_only_ours = value.info.data.owner().use_count() == 1;
    if (is_only_ours) value.info.data = shared_copy(value.info.data);
  });
}

}  // namespace ortolan
