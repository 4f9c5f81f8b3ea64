#include "graph/attributes.h"

#include <utility>

#include "base/types.h"

namespace ortolan {
namespace {

int64_t within_32_bits(std::string_view name, int64_t value) {
  if (!std::in_range<int32_t>(value))
    fail(ErrorKind::InvalidModel, "attribute '{}' has the value {}, which does not fit in 32 bits", name, value);
  return value;
}

}  // namespace

Tensor tensor_of(const Attribute& attribute) {
  const auto convert = []<class T>(const T& value) -> Tensor {
    if constexpr (Element<T>) {
      return Tensor({}, {value});
    } else if constexpr (std::same_as<T, Tensor>) {
      return value;
    } else if constexpr (ElementContainer<T>) {
      return Tensor({std::ssize(value)}, value);
    } else {
      fail(ErrorKind::InvalidModel, "an attribute that should hold values has the wrong type");
    }
  };
  return std::visit(convert, attribute);
}

Attributes Attributes::only(std::initializer_list<std::string_view> names) const {
  Attributes chosen;
  for (const std::string_view name : names) {
    if (const Attribute* value = find_any(name)) chosen.set(std::string(name), *value);
  }
  return chosen;
}

int64_t Attributes::integer(std::string_view name, int64_t otherwise) const {
  return within_32_bits(name, wide_integer(name, otherwise));
}

Ints Attributes::integers(std::string_view name) const {
  for (const int64_t value : list<Ints>(name)) within_32_bits(name, value);
  return list<Ints>(name);
}

DataType Attributes::data_type(std::string_view name, DataType otherwise) const {
  const int64_t code = integer(name, 0);
  return code == 0 ? otherwise : data_type_from_onnx(code);
}

int64_t Attributes::count(std::string_view name) const {
  const int64_t value = within_32_bits(name, required<int64_t>(name));
  if (value < 1) fail(ErrorKind::InvalidModel, "attribute '{}' is {}, but must be at least 1", name, value);
  return value;
}

Tensor Attributes::any_of(std::initializer_list<std::string> names) const {
  for (const std::string& name : names) {
    const Attribute* value = find_any(name);
    Tensor tensor = value == nullptr ? Tensor() : tensor_of(*value);
    if (tensor.element_count() > 0) return tensor;
  }
  return {};
}

size_t Attributes::choice_index(std::string_view name, std::initializer_list<std::string_view> spellings) const {
  const std::string given = find<std::string>(name).value_or("");
  if (given.empty()) return 0;
  const auto* found = std::ranges::find(spellings, given);
  if (found == spellings.end()) {
    fail(ErrorKind::InvalidModel, "attribute '{}' is '{}', but must be one of {}", name, given, join(spellings));
  }
  return found - spellings.begin();
}

}  // namespace ortolan
