#pragma once

#include <functional>
#include <map>

#include "graph/attributes.h"
#include "graph/operator.h"

namespace ortolan {

/// How many inputs or outputs a node may have. The first `least` must be given.
struct Arity {
  static constexpr size_t kAny = SIZE_MAX;

  Arity(size_t exactly) : least(exactly), most(exactly) {}
  Arity(size_t least, size_t most) : least(least), most(most) {}

  size_t least;
  size_t most;
};

struct OperatorEntry {
  using Factory = std::function<OperatorPtr(const Attributes&)>;

  /// Says that in old opsets input `index` was the attribute `name`. The reader turns it into a constant input, so the
  /// operator needs to know only the new form.
  OperatorEntry& formerly_attribute(size_t index, std::string name) {
    former_attributes.emplace_back(index, std::move(name));
    return *this;
  }

  Factory create;
  Arity inputs;
  Arity outputs;
  std::vector<std::pair<size_t, std::string>> former_attributes;
};

/// Operators by name. Outside the default domain, a name is spelled "domain.Name".
class Registry {
 public:
  OperatorEntry& add(std::string name, Arity inputs, Arity outputs, OperatorEntry::Factory create) {
    return entries_.insert_or_assign(std::move(name), OperatorEntry{std::move(create), inputs, outputs, {}})
        .first->second;
  }

  /// Adds a class that is built from the node's attributes, if it has any, and then from `arguments`.
  template <class Op, class... Arguments>
  OperatorEntry& add(std::string name, Arity inputs, Arity outputs = 1, Arguments... arguments) {
    return add(std::move(name), inputs, outputs, [=](const Attributes& attributes) -> OperatorPtr {
      if constexpr (std::constructible_from<Op, const Attributes&, Arguments...>) {
        return std::make_shared<Op>(attributes, arguments...);
      } else {
        return std::make_shared<Op>(arguments...);
      }
    });
  }

  const OperatorEntry* find(std::string_view name) const {
    const auto found = entries_.find(name);
    return found == entries_.end() ? nullptr : &found->second;
  }

 private:
  std::map<std::string, OperatorEntry, std::less<>> entries_;
};

}  // namespace ortolan
