// Winograd adds rounding noise where direct arithmetic may be exact, as when a kernel of halves counts the pixels of a
// mask. That noise matters if it can reach a step function with no other matrix product between.
#include <ranges>

#include "ops/conv.h"
#include "rewrite/rewrite.h"

namespace ortolan {
namespace {

bool is_step_function(const Node& node) {
  constexpr std::array kTypes{"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual",
                              "Floor", "Ceil", "Round",       "Sign"};
  const DataType result = node.output().info.type;
  if (node.type == "Cast") return Integers::With<bool>::contains(result);
  return std::ranges::count(kTypes, node.type) > 0;
}

}  // namespace

void allow_fast_convolution(Graph& graph) {
  std::vector<bool> must_be_exact(graph.values().size());
  for (Node& node : std::views::reverse(graph.nodes())) {
    const bool feeds_a_step =
        std::ranges::any_of(node.outputs, [&](const Value* output) { return must_be_exact[output->id]; });
    if (const auto* conv = node.as<Conv>(); conv != nullptr && !feeds_a_step) node.op = conv->with_fast_methods();

    const bool passes_noise_on = node.as<Product>() == nullptr && !node.op->reads_only_shapes();
    if (!is_step_function(node) && !(feeds_a_step && passes_noise_on)) continue;
    for (const Value* input : node.inputs) {
      if (input != nullptr) must_be_exact[input->id] = true;
    }
  }
}

}  // namespace ortolan
