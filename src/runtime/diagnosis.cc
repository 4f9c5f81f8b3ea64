#include "runtime/diagnosis.h"

#include "runtime/replay.h"

namespace ortolan {
namespace {

/// A free axis of an input, which decides sizes that reach a node.
struct Cause {
  size_t input;
  size_t axis;
  std::vector<std::string> effects;
  bool is_resized = false;  // On the way, as by a stride.
};

void add_effects(Cause& cause, const Dim& free_size, const Value& value) {
  if (!value.info.shape) return;
  for (size_t axis = 0; axis < value.info.shape->size(); ++axis) {
    const Dim& size = (*value.info.shape)[axis];
    bool follows = false;
    size.for_each_symbol([&](int id) { follows |= Dim::symbol(id) == free_size; });
    if (!follows) continue;
    cause.effects.push_back(text("axis {} of '{}'", axis, value.name));
    cause.is_resized |= size != free_size;
  }
}

std::vector<Cause> causes_at(const Graph& graph, const Node& node) {
  constexpr size_t kMostListed = 8;
  std::vector<Cause> causes;
  for (size_t input = 0; input < graph.inputs().size(); ++input) {
    const Value& port = *graph.inputs()[input];
    for (size_t axis = 0; axis < port.rank().value_or(0) && causes.size() < kMostListed; ++axis) {
      Cause cause{input, axis};
      for (const Value* value : std::span(node.inputs).first(std::min(node.inputs.size(), kMostListed))) {
        if (value != nullptr && value != &port) add_effects(cause, (*port.info.shape)[axis], *value);
      }
      if (!cause.effects.empty()) causes.push_back(std::move(cause));
    }
  }
  return causes;
}

/// The least power of two to whose multiples the resized axes can be enlarged so that all shapes fit.
std::optional<int64_t> fitting_multiple(const Graph& graph, std::span<const Node> written,
                                        std::vector<TensorInfo> inputs, std::span<const Cause> causes) {
  constexpr int64_t kLargest = 128;
  if (std::ranges::none_of(causes, &Cause::is_resized)) return std::nullopt;
  for (int64_t multiple = 2; multiple <= kLargest; multiple *= 2) {
    for (const Cause& cause : causes) {
      if (!cause.is_resized) continue;
      Dim& size = (*inputs[cause.input].shape)[cause.axis];
      size = round_up(size.number(), multiple);
      inputs[cause.input].data = {};
    }
    if (!find_clash(graph, written, inputs)) return multiple;
  }
  return std::nullopt;
}

}  // namespace

void check_as_written(const Graph& graph, std::span<const Node> written, std::span<const Tensor* const> inputs) {
  std::vector<TensorInfo> infos;
  for (const Tensor* input : inputs) {
    infos.push_back(TensorInfo::of(*input));
    if (input->element_count() > kMostFollowedElements || !input->device().is_cpu()) infos.back().data = {};
  }
  const std::optional<Clash> clash = find_clash(graph, written, infos);
  if (!clash) return;

  const Node& node = *clash->node;
  std::vector<Cause> causes = causes_at(graph, node);
  std::erase_if(causes, [&](const Cause& cause) { return cause.axis >= inputs[cause.input]->rank(); });
  // An axis that arrives unchanged, as a batch does, is seldom to blame if there are others.
  if (std::ranges::any_of(causes, &Cause::is_resized)) std::erase_if(causes, std::not_fn(&Cause::is_resized));
  std::string message = clash->error.what();
  for (const Cause& cause : causes) {
    message +=
        text("\n  axis {} of the input '{}' is {}, and decides {}", cause.axis, graph.inputs()[cause.input]->name,
             inputs[cause.input]->shape()[cause.axis], join(cause.effects, " and "));
  }
  if (node.type == "Reshape" && node.inputs[1]->is_constant()) {
    message += "\n  the target shape is a constant, so the model takes only the sizes that it was exported for";
  } else if (const std::optional<int64_t> multiple = fitting_multiple(graph, written, infos, causes)) {
    message += text("\n  the shapes fit if the input is padded to the next multiples of {}", *multiple);
  }
  throw Error(clash->error.kind(), message);
}

std::string sources_of_indices(const Node& node) {
  std::string sources;
  for (const Value* input : (node.origin ? *node.origin : node).inputs) {
    if (input == nullptr || !IndexTypes::contains(input->info.type)) continue;
    const Value* source = input;
    while (source->producer != nullptr && !source->producer->inputs.empty() && source->producer->inputs[0] != nullptr &&
           IndexTypes::contains(source->producer->inputs[0]->info.type) && !source->producer->op->reads_only_shapes())
      source = source->producer->inputs[0];
    if (source != input) sources += text(" ('{}' comes from '{}')", input->name, source->name);
  }
  return sources;
}

}  // namespace ortolan
