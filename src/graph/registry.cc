#include "graph/registry.h"

namespace ortolan {
namespace {

/// Holds a node's place until it is replaced by its composition.
class NotYetComposed final : public ImmediateOperator {
 public:
  bool takes_collections() const override { return true; }
  void infer_shapes(Inference& /*node*/) const override {}
  std::vector<Tensor> compute(const Inputs& /*inputs*/, Threads /*threads*/) const override { return {}; }
};

void check_arity(std::span<Value* const> values, Arity arity, bool all_are_required, std::string_view what) {
  if (values.size() > arity.most) {
    fail(ErrorKind::InvalidModel, "it has {} {}s, but takes at most {}", values.size(), what, arity.most);
  }
  for (size_t index = 0; index < std::max(arity.least, all_are_required ? values.size() : 0); ++index) {
    if (index >= values.size() || values[index] == nullptr)
      fail(ErrorKind::InvalidModel, "{} {} is missing", what, index);
  }
}

}  // namespace

OperatorEntry& Registry::add(std::string name, Arity inputs, Arity outputs, OperatorEntry::Factory create) {
  return entries_.insert_or_assign(std::move(name), OperatorEntry{std::move(create), nullptr, inputs, outputs})
      .first->second;
}

OperatorEntry& Registry::compose(std::string name, Arity inputs, Arity outputs,
                                 OperatorEntry::Composition composition) {
  return add(std::move(name), inputs, outputs, nullptr).otherwise(std::move(composition));
}

const OperatorEntry* Registry::find(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

void Registry::instantiate(Node& node, Attributes attributes) const {
  const OperatorEntry& entry = entries_.at(node.type);
  const bool all_are_required = entry.inputs.most == Arity::kAny && entry.variadic_inputs_are_required;
  check_arity(std::span(node.inputs).first(node.inputs.size() - node.capture_count), entry.inputs, all_are_required,
              "input");
  check_arity(node.outputs, entry.outputs, true, "output");
  node.entry = &entry;
  node.op = entry.create ? entry.create(attributes) : std::make_shared<NotYetComposed>();
  if (entry.composition) node.attributes = std::make_shared<Attributes>(std::move(attributes));
}

}  // namespace ortolan
