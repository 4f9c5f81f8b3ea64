#include "formats/json.h"

#include <charconv>
#include <cmath>

#include "formats/elements.h"
#include "formats/failure.h"

namespace ortolan::cli {
namespace {

// The parser's kind finds a key without a scan, and never copies a value, which would recurse as deep as that nests.
using Parsed = nlohmann::json;
using Json = nlohmann::ordered_json;

constexpr size_t kMostAxes = 64;

Parsed parse(std::string_view text) {
  try {
    return Parsed::parse(text, nullptr, true, true);
  } catch (const Parsed::exception& error) {
    const std::string_view message = error.what();
    fail("it is not JSON in UTF-8: {}", message.substr(message.find(']') + 2));
  }
}

void add_element(const Parsed& value, Elements& elements) {
  if (value.is_object()) fail("there is an object where a value should be");
  if (value.is_null()) return elements.add(double{NAN});
  if (value.is_string()) return elements.add(value.get<std::string>());
  if (value.is_boolean()) return elements.add(int64_t{value.get<bool>() ? 1 : 0});
  const bool is_exact = value.is_number_unsigned() ? value.get<uint64_t>() <= INT64_MAX : value.is_number_integer();
  is_exact ? elements.add(value.get<int64_t>()) : elements.add(value.get<double>());
}

void add_elements(const Parsed& value, std::span<const int64_t> shape, Elements& elements) {
  if (shape.empty() != !value.is_array()) fail("its arrays are not all nested equally deep");
  if (shape.empty()) return add_element(value, elements);
  if (std::cmp_not_equal(value.size(), shape[0]))
    fail("one of its arrays has {} entries where the first has {}", value.size(), shape[0]);
  for (const Parsed& entry : value) add_elements(entry, shape.subspan(1), elements);
}

Tensor map_of(const Parsed& object, const Port& port) {
  if (!object.is_object()) fail("a map must be an object");
  std::vector<std::string> keys;
  Elements values(port.parts[1].type);
  for (const auto& [key, value] : object.items()) {
    keys.push_back(key);
    add_elements(value, {}, values);
  }
  const Shape shape{std::ssize(keys)};
  return Tensor::map(Tensor(shape, keys).cast(port.parts[0].type), values.to_tensor(shape));
}

Shape shape_of(const Parsed& value) {
  Shape shape;
  for (const Parsed* inner = &value; inner->is_array(); inner = &inner->front()) {
    if (shape.size() == kMostAxes) fail("its arrays are nested more than {} deep", kMostAxes);
    shape.push_back(static_cast<int64_t>(inner->size()));
    if (inner->empty()) break;
  }
  return shape;
}

Tensor tensor_of(const Parsed& value, const Port& port) {
  if (port.is_optional && value.is_null()) return {};
  if (port.type == DataType::Map) return map_of(value, port);
  if (port.type == DataType::Sequence) {
    if (!value.is_array()) fail("a sequence must be an array");
    std::vector<Tensor> items;
    for (const Parsed& item : value) items.push_back(tensor_of(item, port.parts.at(0)));
    return Tensor::sequence(std::move(items));
  }
  const Shape shape = shape_of(value);
  Elements elements(port.type);
  add_elements(value, shape, elements);
  return elements.to_tensor(shape_to_fit(shape, port));
}

Tensor column_of(const Parsed& rows, const Port& port) {
  Shape shape = shape_of(rows[0][port.name]);
  Elements elements(port.type);
  for (size_t row = 0; row < rows.size(); ++row) {
    if (!rows[row].contains(port.name)) fail("row {} lacks it", row + 1);
    add_elements(rows[row][port.name], shape, elements);
  }
  if (shape.empty()) shape.push_back(1);
  shape.insert(0, static_cast<int64_t>(rows.size()));
  return elements.to_tensor(shape_to_fit(shape, port));
}

/// A float32 is written with only the digits that tell it from its neighbours.
Json json_of_real(double value, DataType type) {
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  if (type == DataType::Float64 || std::isnan(value)) return value;
  const std::string digits = fmt::format("{}", static_cast<float>(value));
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

template <class T>
Json first_values(const Tensor& tensor, int64_t count) {
  const Tensor converted = tensor.cast(data_type_of<T>());
  Json values = Json::array();
  for (const T& value : converted.values<T>().first(count)) {
    if constexpr (std::same_as<T, double>) {
      values.push_back(json_of_real(value, tensor.type()));
    } else {
      values.push_back(value);
    }
  }
  return values;
}

Json nested(Json::iterator& next, std::span<const int64_t> shape) {
  if (shape.empty()) return std::move(*next++);
  Json array = Json::array();
  for (int64_t index = 0; index < shape[0]; ++index) array.push_back(nested(next, shape.subspan(1)));
  return array;
}

}  // namespace

std::vector<NamedTensor> read_json(std::string_view text, std::span<const Port> ports) {
  const Parsed root = parse(text);
  const bool has_rows = root.is_array() && !root.empty() && root[0].is_object();
  const Parsed& keys = has_rows ? root[0] : root;
  std::vector<NamedTensor> tensors;
  for (const Port& port : ports) {
    if (!keys.contains(port.name)) continue;
    const auto read = [&] { return has_rows ? column_of(root, port) : tensor_of(root[port.name], port); };
    tensors.push_back({port.name, with_context(fmt::format("'{}'", port.name), read)});
  }
  if (!tensors.empty()) return tensors;
  if (keys.is_object() && ports[0].parts.empty()) fail("it has no key '{}'", ports[0].name);
  return {{ports[0].name, tensor_of(root, ports[0])}};
}

Json flat_json_of(const Tensor& tensor, int64_t most) {
  const int64_t count = std::min(most, tensor.element_count());
  if (tensor.type() == DataType::String) return first_values<std::string>(tensor, count);
  if (tensor.type() == DataType::Bool) return first_values<bool>(tensor, count);
  if (tensor.type() == DataType::UInt64) return first_values<uint64_t>(tensor, count);
  return is_real(tensor.type()) ? first_values<double>(tensor, count) : first_values<int64_t>(tensor, count);
}

Json json_of(const Tensor& tensor) {
  if (!tensor) return nullptr;
  if (tensor.type() == DataType::Sequence) {
    Json items = Json::array();
    for (const Tensor& item : tensor.items()) items.push_back(json_of(item));
    return items;
  }
  if (tensor.type() == DataType::Map) {
    const Tensor keys = tensor.items()[0].cast(DataType::String);
    Json values = flat_json_of(tensor.items()[1]);
    Json object = Json::object();
    for (size_t index = 0; index < values.size(); ++index) {
      // The keys are distinct, so the search that insertion makes can be spared.
      object.get_ref<Json::object_t&>().emplace_back(keys.values<std::string>()[index], std::move(values[index]));
    }
    return object;
  }
  Json values = flat_json_of(tensor);
  auto next = values.begin();
  return nested(next, tensor.shape());
}

}  // namespace ortolan::cli
