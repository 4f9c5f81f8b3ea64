// Winograd's methods add rounding noise where direct arithmetic may be exact, as when a kernel of halves counts the
// pixels of a mask. That noise matters if it can reach a function with a step or a pole with no other matrix product
// between.
#include <cmath>
#include <ranges>

#include "ops/attention.h"
#include "ops/product.h"
#include "ops/reduce.h"
#include "rewrite/rewrite.h"

namespace ortolan {
namespace {

enum class Need { Nothing, ExactZeros, Exactness };

bool is_root(const Node& node) {
  if (node.type != "Pow") return false;
  if (!node.op->has_usual_meaning()) return true;
  const Tensor& exponent = node.inputs[1]->info.data;
  if (exponent.element_count() != 1) return true;
  const Tensor wide = exponent.cast(DataType::Float64);
  const double power = wide.values<double>()[0];
  return power < 0 || power != std::trunc(power);
}

Need own_need(const Node& node, size_t input) {
  constexpr std::array kSteps{"Equal", "Less",  "LessOrEqual", "Greater", "GreaterOrEqual", "Floor",
                              "Ceil",  "Round", "Sign",        "Mod",     "NonZero",        "Unique"};
  constexpr std::array kWithSubgraphs{"If", "Loop", "Scan", "SequenceMap"};  // Which may do anything with their inputs.
  constexpr std::array kPoles{"Sqrt", "Log", "Reciprocal"};
  const bool casts_to_integers = node.type == "Cast" && !is_floating_point(node.output().info.type);
  if (casts_to_integers || std::ranges::count(kSteps, node.type) > 0 ||
      std::ranges::count(kWithSubgraphs, node.type) > 0)
    return Need::Exactness;
  const bool has_pole =
      std::ranges::count(kPoles, node.type) > 0 || is_root(node) || (node.type == "Div" && input == 1);
  return has_pole ? Need::ExactZeros : Need::Nothing;
}

/// What a node must ask of its inputs, given what is asked of its outputs.
Need passed_on(const Node& node, Need need) {
  if (node.as<Product>() != nullptr || node.op->reads_only_shapes()) return Need::Nothing;
  // The root and the division of a norm see a total, which one element's noise does not move.
  return need == Need::ExactZeros && node.as<Reduce>() != nullptr ? Need::Nothing : need;
}

}  // namespace

void allow_fast_products(Graph& graph, Precision precision, bool is_subgraph) {
  const Accuracy accuracy = precision == Precision::BFloat16 ? Accuracy::BFloat16 : Accuracy::Float32;
  std::vector<Need> needs(graph.values().size(), Need::Nothing);
  for (const Value* output : graph.outputs()) needs[output->id] = is_subgraph ? Need::Exactness : Need::Nothing;
  for (Node& node : std::views::reverse(graph.nodes())) {
    Need need = Need::Nothing;
    for (const Value* output : node.outputs) need = std::max(need, needs[output->id]);
    if (const auto* product = node.as<Product>(); product != nullptr && need == Need::Nothing)
      node.op = product->with_accuracy(accuracy);
    if (const auto* attention = node.as<ScaledAttention>(); attention != nullptr && need == Need::Nothing)
      node.op = attention->with_accuracy(accuracy);

    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (const Value* input = node.inputs[index])
        needs[input->id] = std::max({needs[input->id], own_need(node, index), passed_on(node, need)});
    }
  }
}

}  // namespace ortolan
