#pragma once

#include <functional>
#include <map>

#include "graph/attributes.h"
#include "graph/graph.h"

namespace ortolan {

class Builder;

/// How many inputs or outputs a node may have. The first `least` must be given.
struct Arity {
  static constexpr size_t kAny = SIZE_MAX;

  Arity(size_t exactly) : least(exactly), most(exactly) {}
  Arity(size_t least, size_t most) : least(least), most(most) {}

  size_t least;
  size_t most;
};

/// An operator has a class, or a composition of other operators, or both: the composition then serves the types that
/// the class refuses. Before either is tried for them, narrow floats are computed as float32.
struct OperatorEntry {
  using Factory = std::function<OperatorPtr(const Attributes&)>;
  using Composition = std::function<void(Builder&)>;

  /// Says that in old opsets input `index` was the attribute `name`. The reader turns it into a constant input, so the
  /// operator needs to know only the new form.
  OperatorEntry& formerly_attribute(size_t index, std::string name) {
    former_attributes.emplace_back(index, std::move(name));
    return *this;
  }

  OperatorEntry& otherwise(Composition fallback) {
    composition = std::move(fallback);
    return *this;
  }

  /// For a composition that deals with narrow floats itself.
  OperatorEntry& keeps_narrow_floats() {
    widens = false;
    return *this;
  }

  /// For statistics, which are float32 whatever the input is.
  OperatorEntry& has_float32_outputs(size_t first, size_t last) {
    float32_outputs = {first, last};
    return *this;
  }

  /// Among any number of inputs, some may be omitted.
  OperatorEntry& allows_gaps() {
    variadic_inputs_are_required = false;
    return *this;
  }

  /// What the file declares of each output becomes an attribute, named by declared_output_attribute().
  OperatorEntry& reads_declared_outputs() {
    wants_declared_outputs = true;
    return *this;
  }

  /// A node without the attribute "seed" gets one if the model was loaded with a seed.
  OperatorEntry& is_random() {
    wants_seed = true;
    return *this;
  }

  Factory create;
  Composition composition;
  Arity inputs;
  Arity outputs;
  std::vector<std::pair<size_t, std::string>> former_attributes;
  bool widens = true;
  std::pair<size_t, size_t> float32_outputs;
  bool variadic_inputs_are_required = true;
  bool wants_declared_outputs = false;
  bool wants_seed = false;
};

inline std::string declared_output_attribute(size_t index) {
  return text("output {}", index);
}

/// Operators by name. Outside the default domain, a name is spelled "domain.Name".
class Registry {
 public:
  OperatorEntry& add(std::string name, Arity inputs, Arity outputs, OperatorEntry::Factory create);
  OperatorEntry& compose(std::string name, Arity inputs, Arity outputs, OperatorEntry::Composition composition);

  /// Adds a class that is built from the node's attributes, if it has any, and then from `arguments`.
  template <class Op, class... Arguments>
  OperatorEntry& add(std::string name, Arity inputs, Arity outputs = 1, Arguments... arguments) {
    return add(std::move(name), inputs, outputs, [=](const Attributes& attributes) -> OperatorPtr {
      if constexpr (std::constructible_from<Op, const Attributes&, Arguments...>) {
        return OperatorPtr(static_cast<const Operator*>(new Op(attributes, arguments...)));
      } else {
        return OperatorPtr(static_cast<const Operator*>(new Op(arguments...)));
      }
    });
  }

  const OperatorEntry* find(std::string_view name) const;
  const auto& entries() const { return entries_; }

  /// Gives a node, whose type is registered and whose values are set, its operator.
  void instantiate(Node& node, Attributes attributes) const;

 private:
  std::map<std::string, OperatorEntry, std::less<>> entries_;
};

}  // namespace ortolan
