#pragma once

#include <ortolan/port.h>

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/fail.h"

namespace ortolan {

/// Of the default domain.
inline constexpr int64_t kNewestOpset = 27;

struct Subgraph;

using Ints = std::vector<int64_t>;
using Reals = std::vector<float>;
using Texts = std::vector<std::string>;
using SubgraphPtr = std::shared_ptr<const Subgraph>;
using Attribute = std::variant<int64_t, float, std::string, Tensor, Ints, Reals, Texts, SubgraphPtr, Port>;

/// A number, a string or a list of either, as a tensor.
Tensor tensor_of(const Attribute& attribute);

/// What an operator is built from: a node's attributes, and the version of the operator set that it belongs to.
class Attributes {
 public:
  explicit Attributes(int64_t opset) : opset_(opset) {}

  /// For a node that we make ourselves, which is of the newest version.
  Attributes(std::initializer_list<std::pair<const std::string, Attribute>> values = {})
      : opset_(kNewestOpset), values_(values) {}

  int64_t opset() const { return opset_; }

  /// The same attributes on a node of another version.
  Attributes at_opset(int64_t opset) const {
    Attributes copy = *this;
    copy.opset_ = opset;
    return copy;
  }

  /// Those with these names, for a node of the newest version.
  Attributes only(std::initializer_list<std::string_view> names) const;

  void set(std::string name, Attribute value) { values_.insert_or_assign(std::move(name), std::move(value)); }

  const auto& all() const { return values_; }

  const Attribute* find_any(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? nullptr : &found->second;
  }

  template <class T>
  std::optional<T> find(std::string_view name) const {
    const T* value = find_in_place<T>(name);
    return value == nullptr ? std::nullopt : std::optional(*value);
  }

  template <class T>
  T required(std::string_view name) const {
    std::optional<T> value = find<T>(name);
    if (!value) fail(ErrorKind::InvalidModel, "attribute '{}' is missing", name);
    return std::move(*value);
  }

  /// Axes, sizes and codes. These throw beyond 32 bits, so that no arithmetic on them can overflow.
  int64_t integer(std::string_view name, int64_t otherwise) const;
  Ints integers(std::string_view name) const;

  /// For what may be any value of a tensor, or "no bound".
  int64_t wide_integer(std::string_view name, int64_t otherwise) const {
    return find<int64_t>(name).value_or(otherwise);
  }

  bool flag(std::string_view name, bool otherwise = false) const { return wide_integer(name, otherwise ? 1 : 0) != 0; }
  float real(std::string_view name, float otherwise) const { return find<float>(name).value_or(otherwise); }
  Reals reals(std::string_view name) const { return list<Reals>(name); }
  Texts texts(std::string_view name) const { return list<Texts>(name); }

  /// A list without a copy; empty if it is missing.
  template <class List>
  const List& list(std::string_view name) const {
    static const List kEmpty;
    const List* found = find_in_place<List>(name);
    return found == nullptr ? kEmpty : *found;
  }

  /// An attribute that names an element type; 0 means the default too.
  DataType data_type(std::string_view name, DataType otherwise) const;

  /// Throws unless the attribute is there and at least 1.
  int64_t count(std::string_view name) const;
  int64_t count(std::string_view name, int64_t otherwise) const {
    return find_any(name) != nullptr ? count(name) : otherwise;
  }

  /// The first of these that is given and not empty, as a tensor; else nothing.
  Tensor any_of(std::initializer_list<std::string> names) const;

  /// A string attribute as the enumerator at the same place as its spelling. The first is the default.
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> spellings) const {
    return static_cast<Enum>(choice_index(name, spellings));
  }

 private:
  template <class T>
  const T* find_in_place(std::string_view name) const {
    const Attribute* attribute = find_any(name);
    const T* value = std::get_if<T>(attribute);
    if (attribute != nullptr && value == nullptr)
      fail(ErrorKind::InvalidModel, "attribute '{}' has the wrong type", name);
    return value;
  }

  size_t choice_index(std::string_view name, std::initializer_list<std::string_view> spellings) const;

  int64_t opset_;
  std::map<std::string, Attribute, std::less<>> values_;
};

}  // namespace ortolan
