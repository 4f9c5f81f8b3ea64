#include "onnx/node_reader.h"

namespace ortolan::onnx {
namespace {

// The fields of an AttributeProto.
namespace attribute {
enum { kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kFloats = 7, kInts = 8, kStrings = 9, kType = 20 };
}

/// The empty value of each AttributeType, for a field that the writer left out because it was zero or empty.
std::optional<Attribute> default_of_type(int64_t type) {
  enum { kFloatType = 1, kIntType = 2, kStringType = 3, kFloatsType = 6, kIntsType = 7, kStringsType = 8 };
  if (type == kFloatType) return 0.0f;
  if (type == kIntType) return int64_t{0};
  if (type == kStringType) return std::string();
  if (type == kFloatsType) return std::vector<float>();
  if (type == kIntsType) return Ints();
  if (type == kStringsType) return std::vector<std::string>();
  return std::nullopt;
}

template <class List>
List& list_in(std::optional<Attribute>& value) {
  if (!value || !std::holds_alternative<List>(*value)) value = List();
  return std::get<List>(*value);
}

std::pair<std::string, Attribute> read_attribute(Bytes message, const Source& source) {
  std::string name;
  std::optional<Attribute> value;
  int64_t type = 0;
  for (const Field& field : Fields(message)) {
    if (field.number() == attribute::kName) name = field.string();
    if (field.number() == attribute::kType) type = field.integer();
    if (field.number() == attribute::kFloat) value = field.real();
    if (field.number() == attribute::kInt) value = field.integer();
    if (field.number() == attribute::kString) value = field.string();
    if (field.number() == attribute::kTensor) value = read_tensor(field.bytes(), source).read();
    if (field.number() == attribute::kFloats) field.append_to(list_in<std::vector<float>>(value));
    if (field.number() == attribute::kInts) field.append_to(list_in<Ints>(value));
    if (field.number() == attribute::kStrings) list_in<std::vector<std::string>>(value).push_back(field.string());
  }
  if (!value) value = default_of_type(type);
  if (!value) fail(ErrorKind::Unsupported, "attribute '{}' is of a kind that is not supported", name);
  return {std::move(name), std::move(*value)};
}

void drop_trailing_omissions(std::vector<std::string>& names) {
  while (!names.empty() && names.back().empty()) names.pop_back();
}

}  // namespace

StoredNode read_node(Bytes message) {
  enum { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7 };
  StoredNode node;
  for (const Field& field : Fields(message)) {
    if (field.number() == kInput) node.inputs.push_back(field.string());
    if (field.number() == kOutput) node.outputs.push_back(field.string());
    if (field.number() == kName) node.name = field.string();
    if (field.number() == kOpType) node.type = field.string();
    if (field.number() == kAttribute) node.attributes.push_back(field.bytes());
    if (field.number() == kDomain) node.domain = normal_domain(field.string());
  }
  drop_trailing_omissions(node.inputs);
  drop_trailing_omissions(node.outputs);
  return node;
}

Attributes read_attributes(const StoredNode& node, int64_t opset, const Source& source) {
  Attributes attributes(opset);
  for (const Bytes message : node.attributes) {
    auto [name, value] = read_attribute(message, source);
    attributes.set(std::move(name), std::move(value));
  }
  return attributes;
}

StoredTensor read_constant(const StoredNode& node, const Source& source) {
  if (node.attributes.size() != 1 || node.outputs.size() != 1) {
    fail(ErrorKind::InvalidModel, "it must have one attribute and one output");
  }
  for (const Field& field : Fields(node.attributes[0])) {
    if (field.number() == attribute::kTensor) return read_tensor(field.bytes(), source);
  }
  const Tensor tensor = tensor_of(read_attribute(node.attributes[0], source).second);
  return {"", tensor.type(), tensor.shape(), [tensor] { return Tensor(tensor); }};
}

Tensor tensor_of(const Attribute& attribute) {
  const auto convert = []<class T>(const T& value) -> Tensor {
    if constexpr (Element<T>) {
      return Tensor({}, {value});
    } else if constexpr (std::same_as<T, Ints> || std::same_as<T, std::vector<float>>) {
      return Tensor({std::ssize(value)}, value);
    } else if constexpr (std::same_as<T, Tensor>) {
      return value;
    } else {
      fail(ErrorKind::Unsupported, "element type string is not supported");
    }
  };
  return std::visit(convert, attribute);
}

std::string normal_domain(std::string domain) {
  return domain == "ai.onnx" ? "" : std::move(domain);
}

}  // namespace ortolan::onnx
