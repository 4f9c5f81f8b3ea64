#include "base/convert.h"
#include "ops/product.h"
#include "rewrite/rewrite.h"

namespace ortolan {
namespace {

// A longer program would gain little, and its registers would crowd L1.
constexpr size_t kLongestProgram = 16;

/// A program, with the values that its inputs are.
struct Formula {
  Program program;
  std::vector<Value*> inputs;
};

std::optional<Formula> formula_of(const Node* node) {
  const auto* op = node == nullptr ? nullptr : node->as<Elementwise>();
  if (op == nullptr || !op->has_usual_meaning()) return std::nullopt;
  std::optional<Program> program = op->as_program(node->input_infos());
  if (!program || program->code.size() > kLongestProgram) return std::nullopt;

  // Constants that the program has built in must not have been adding axes.
  const auto unread = node->inputs.begin() + program->input_count;
  const auto adds_axes = [&](const Value* input) {
    return input != nullptr && input->rank() > node->inputs[0]->rank().value_or(0);
  };
  if (std::any_of(unread, node->inputs.end(), adds_axes)) return std::nullopt;
  return Formula{std::move(*program), {node->inputs.begin(), unread}};
}

/// Whether `node` is the only user of `value`, and would not have to compute it again for each element of a broadcast.
bool can_absorb(const Node& node, const Value& value) {
  if (value.producer == nullptr || std::ranges::count(node.inputs, &value) != value.use_count) return false;
  const std::optional<Dims>& inner = value.info.shape;
  const std::optional<Dims>& outer = node.output().info.shape;
  if (!inner || !outer) return true;
  return std::ranges::equal(*inner, *outer, [](const Dim& in, const Dim& out) { return in != 1 || out == 1; });
}

void add_distinct(std::vector<Value*>& list, const std::vector<Value*>& more, const Value* except) {
  for (Value* value : more) {
    if (value != except && std::ranges::count(list, value) == 0) list.push_back(value);
  }
}

/// Appends `part` to `whole`, which has all of its inputs but for `computed`, found in `computed_register`.
int append(Formula& whole, const Formula& part, const Value* computed = nullptr, int computed_register = 0) {
  std::vector<int> arguments;
  for (const Value* input : part.inputs) {
    const auto place = static_cast<int>(std::ranges::find(whole.inputs, input) - whole.inputs.begin());
    arguments.push_back(input == computed ? computed_register : place);
  }
  return whole.program.call(part.program, arguments);
}

/// Merges one of the node's producers into it; false if none qualifies.
bool absorb_a_producer(Graph& graph, Node& node) {
  const std::optional<Formula> outer = formula_of(&node);
  if (!outer) return false;
  for (const Value* link : outer->inputs) {
    const std::optional<Formula> inner = can_absorb(node, *link) ? formula_of(link->producer) : std::nullopt;
    if (!inner || inner->program.code.size() + outer->program.code.size() > kLongestProgram) continue;

    Formula whole;
    add_distinct(whole.inputs, inner->inputs, nullptr);
    add_distinct(whole.inputs, outer->inputs, link);
    whole.program.input_count = static_cast<int>(whole.inputs.size());
    append(whole, *outer, link, append(whole, *inner));
    graph.redefine(node, link->producer->type + "+" + node.type, std::make_shared<Chain>(std::move(whole.program)),
                   whole.inputs);
    return true;
  }
  return false;
}

/// Only between types whose casts have no settings and cannot fail.
bool is_plain_cast(const Node* node) {
  return node != nullptr && node->type == "Cast" && Convertible::contains(node->inputs[0]->info.type) &&
         Convertible::contains(node->output().info.type);
}

}  // namespace

void fuse_chains(Graph& graph) {
  graph.edit([&](Node& node) {
    while (absorb_a_producer(graph, node)) {
    }
  });
}

void fuse_epilogues(Graph& graph) {
  graph.edit([&](Node& node) {
    const std::optional<Formula> formula = formula_of(&node);
    if (!formula) return;
    // Of two products, the later one is taken: the earlier one's inputs can then be freed sooner.
    Value* link = nullptr;
    for (Value* input : formula->inputs) {
      const auto* product = can_absorb(node, *input) ? input->producer->as<Product>() : nullptr;
      if (product != nullptr && !product->is_followed() && (link == nullptr || input->id > link->id)) link = input;
    }
    if (link == nullptr) return;

    Formula follower{{}, {link}};
    add_distinct(follower.inputs, formula->inputs, nullptr);
    follower.program.input_count = static_cast<int>(follower.inputs.size());
    append(follower, *formula);

    const Node& producer = *link->producer;
    const Product& product = *producer.as<Product>();
    std::vector<Value*> inputs = producer.inputs;
    inputs.resize(product.own_input_count());
    inputs.insert(inputs.end(), follower.inputs.begin() + 1, follower.inputs.end());
    node.name = producer.name;
    node.origin = producer.origin;
    graph.redefine(node, producer.type + "+" + node.type, product.followed_by(std::move(follower.program)),
                   std::move(inputs));
  });
}

void fuse_casts(Graph& graph) {
  const auto redefine = [&](Node& node, std::string type, const Formula& formula) {
    graph.redefine(node, std::move(type), std::make_shared<Chain>(formula.program), formula.inputs);
  };
  graph.edit([&](Node& node) {
    if (!is_plain_cast(&node)) return;
    const Value& link = *node.inputs[0];
    if (link.info.type != DataType::Float32 || !can_absorb(node, link)) return;
    if (const std::optional<Formula> formula = formula_of(link.producer))
      redefine(node, link.producer->type + "+Cast", *formula);
  });
  graph.edit([&](Node& node) {
    std::optional<Formula> formula = formula_of(&node);
    if (!formula) return;
    bool absorbs = false;
    for (Value*& input : formula->inputs) {
      if (input->info.type != DataType::Float32 || !is_plain_cast(input->producer) || !can_absorb(node, *input))
        continue;
      input = input->producer->inputs[0];
      absorbs = true;
    }
    if (absorbs) redefine(node, "Cast+" + node.type, *formula);
  });
}

}  // namespace ortolan
