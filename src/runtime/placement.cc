#include "runtime/placement.h"

#include <numeric>
#include <unordered_map>

#include "base/convert.h"
#include "graph/tasks.h"

namespace ortolan {
namespace {

bool suits_devices(const Value* value) {
  if (value == nullptr) return true;
  const DataType type = value->info.type;
  // A task may add an axis, as attention does for the heads that share their keys.
  return Convertible::contains(type) && type != DataType::Float64 && value->rank().value_or(SIZE_MAX) < kMostDeviceAxes;
}

bool can_run_on_device(const Node& node) {
  return std::ranges::all_of(node.inputs, suits_devices) && std::ranges::all_of(node.outputs, suits_devices) &&
         node.op->runs_on_devices(node.input_infos(), node.outputs.size());
}

/// Groups of nodes that could run on a device with no copy between them.
class Islands {
 public:
  explicit Islands(size_t node_count) : leaders_(node_count) { std::iota(leaders_.begin(), leaders_.end(), 0); }

  size_t of(size_t node) {
    while (leaders_[node] != node) node = leaders_[node] = leaders_[leaders_[node]];
    return node;
  }

  void join(size_t a, size_t b) { leaders_[of(a)] = of(b); }

 private:
  std::vector<size_t> leaders_;
};

/// Those that follow from shapes and constants alone, and so are mostly computed when the model is bound.
std::vector<bool> find_values_of_shapes(const Graph& graph, std::span<const Node* const> nodes) {
  std::vector<bool> found(graph.values().size());
  const auto is_fixed = [&](const Value* input) {
    return input == nullptr || input->is_constant() || found[input->id];
  };
  for (const Node* node : nodes) {
    const bool follows =
        node->op->reads_only_shapes() || (node->op->is_foldable() && std::ranges::all_of(node->inputs, is_fixed));
    for (const Value* output : node->outputs) found[output->id] = follows;
  }
  return found;
}

}  // namespace

std::vector<bool> place_nodes(const Graph& graph, std::span<const Node* const> nodes) {
  const std::vector<bool> is_of_shapes = find_values_of_shapes(graph, nodes);
  std::vector<bool> on_device(nodes.size());
  std::unordered_map<const Node*, size_t> numbers;
  Islands islands(nodes.size());
  std::vector<size_t> shores;  // Nodes on the device that trade a tensor with one on the host.
  for (size_t index = 0; index < nodes.size(); ++index) {
    const Node& node = *nodes[index];
    numbers[&node] = index;
    const bool is_shape = is_of_shapes[node.output().id] && node.output().info.is_followed();
    on_device[index] = !is_shape && can_run_on_device(node);
    for (const Value* input : node.inputs) {
      if (input == nullptr || input->producer == nullptr || is_of_shapes[input->id] || node.op->reads_only_shapes())
        continue;
      const size_t source = numbers.at(input->producer);
      if (on_device[index] && on_device[source]) islands.join(index, source);
      if (on_device[index] != on_device[source]) shores.push_back(on_device[index] ? index : source);
    }
  }

  // Work that is no more than reading its input does not repay the copies to and from its neighbours on the host.
  std::vector<bool> is_given_up(nodes.size());
  for (const size_t shore : shores) is_given_up[islands.of(shore)] = true;
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (nodes[index]->op->cost() != Cost::Linear) is_given_up[islands.of(index)] = false;
  }
  for (size_t index = 0; index < nodes.size(); ++index)
    on_device[index] = on_device[index] && !is_given_up[islands.of(index)];
  return on_device;
}

}  // namespace ortolan
