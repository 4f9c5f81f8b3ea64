#include "onnx/node_reader.h"

#include "onnx/port_reader.h"

namespace ortolan::onnx {
namespace {

// The fields of an AttributeProto.
namespace attribute {
enum {
  kName = 1,
  kFloat = 2,
  kInt = 3,
  kString = 4,
  kTensor = 5,
  kGraph = 6,
  kFloats = 7,
  kInts = 8,
  kStrings = 9,
  kTypeProto = 14,
  kType = 20,
  kReference = 21,
  kSparseTensor = 22,
};
}

/// The empty value of each AttributeType, for a field that the writer left out because it was zero or empty.
std::optional<Attribute> default_of_type(int64_t type) {
  enum { kFloatType = 1, kIntType = 2, kStringType = 3, kFloatsType = 6, kIntsType = 7, kStringsType = 8 };
  if (type == kFloatType) return 0.0f;
  if (type == kIntType) return int64_t{0};
  if (type == kStringType) return std::string();
  if (type == kFloatsType) return Reals();
  if (type == kIntsType) return Ints();
  if (type == kStringsType) return Texts();
  return std::nullopt;
}

template <class List>
List& list_in(std::optional<Attribute>& value) {
  if (!value || !std::holds_alternative<List>(*value)) value = List();
  return std::get<List>(*value);
}

void add_attribute(Bytes message, const StoredAttributes& arguments, StoredAttributes& attributes) {
  std::string name;
  std::string reference;
  for (const Field& field : Fields(message)) {
    if (field.number() == attribute::kName) name = field.string();
    if (field.number() == attribute::kReference) reference = field.string();
  }
  if (reference.empty()) {
    attributes[name] = message;
  } else if (const auto argument = arguments.find(reference); argument != arguments.end()) {
    attributes[name] = argument->second;
  }
}

/// The default domain has two spellings; ours is "".
std::string normal_domain(std::string domain) {
  return domain == "ai.onnx" ? "" : std::move(domain);
}

std::string qualified(const std::string& domain, const std::string& name) {
  return domain.empty() ? name : text("{}.{}", domain, name);
}

void drop_trailing_omissions(Texts& names) {
  while (!names.empty() && names.back().empty()) names.pop_back();
}

}  // namespace

StoredNode read_node(Bytes message, const StoredAttributes& arguments) {
  enum { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7, kOverload = 8 };
  StoredNode node;
  for (const Field& field : Fields(message)) {
    if (field.number() == kInput) field.append_to(node.inputs);
    if (field.number() == kOutput) field.append_to(node.outputs);
    if (field.number() == kName) node.name = field.string();
    if (field.number() == kOpType) node.type = field.string();
    if (field.number() == kAttribute) add_attribute(field.bytes(), arguments, node.attributes);
    if (field.number() == kDomain) node.domain = normal_domain(field.string());
    if (field.number() == kOverload) node.overload = field.string();
  }
  node.type = qualified(node.domain, node.type);
  drop_trailing_omissions(node.inputs);
  return node;
}

std::string to_string(const StoredNode& node) {
  if (!node.name.empty()) return text("{} node '{}'", node.type, node.name);
  return text("the {} node that makes '{}'", node.type, join(node.outputs, "', '"));
}

Functions::value_type read_function(Bytes message) {
  enum { kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpset = 9, kDomain = 10, kDefault = 11, kOverload = 13 };
  StoredFunction function;
  std::string name;
  std::string domain;
  std::string overload;
  for (const Field& field : Fields(message)) {
    if (field.number() == kName) name = field.string();
    if (field.number() == kInput) field.append_to(function.inputs);
    if (field.number() == kOutput) field.append_to(function.outputs);
    if (field.number() == kNode) function.nodes.push_back(field.bytes());
    if (field.number() == kOpset) read_opset(field.bytes(), function.opsets);
    if (field.number() == kDomain) domain = normal_domain(field.string());
    if (field.number() == kDefault) add_attribute(field.bytes(), {}, function.defaults);
    if (field.number() == kOverload) overload = field.string();
  }
  return {{qualified(domain, name), overload}, function};
}

void read_opset(Bytes message, Opsets& opsets) {
  enum { kDomain = 1, kVersion = 2 };
  const std::optional<Field> version = find_field(message, kVersion);
  opsets[normal_domain(string_in(message, kDomain))] = version ? version->integer() : 0;
}

std::optional<Bytes> graph_in(Bytes attribute) {
  for (const Field& field : Fields(attribute)) {
    if (field.number() == attribute::kGraph) return field.bytes();
    // An attribute has one value, and a forest's lists are long.
    if (field.number() >= attribute::kFloats && field.number() <= attribute::kStrings) break;
  }
  return std::nullopt;
}

std::optional<Attribute> read_attribute(Bytes message, Source& source) {
  std::optional<Attribute> value;
  int64_t type = 0;
  for (const Field& field : Fields(message)) {
    if (field.number() == attribute::kType) type = field.integer();
    if (field.number() == attribute::kFloat) value = field.real();
    if (field.number() == attribute::kInt) value = field.integer();
    if (field.number() == attribute::kString) value = field.string();
    if (field.number() == attribute::kTensor) value = read_tensor(field.bytes(), source).read();
    if (field.number() == attribute::kTypeProto) value = read_type(field.bytes());
    if (field.number() == attribute::kFloats) field.append_to(list_in<Reals>(value));
    if (field.number() == attribute::kInts) field.append_to(list_in<Ints>(value));
    if (field.number() == attribute::kStrings) field.append_to(list_in<Texts>(value));
  }
  return value ? std::move(value) : default_of_type(type);
}

StoredTensor read_constant(const StoredNode& node, Source& source) {
  if (node.attributes.size() != 1 || node.outputs.size() != 1) {
    fail(ErrorKind::InvalidModel, "it must have one attribute and one output");
  }
  const Bytes message = node.attributes.begin()->second;
  for (const Field& field : Fields(message)) {
    if (field.number() == attribute::kTensor) return read_tensor(field.bytes(), source);
    if (field.number() == attribute::kSparseTensor) return read_sparse_tensor(field.bytes(), source);
  }
  const Tensor tensor = tensor_of(read_attribute(message, source).value_or(Port()));
  return {"", tensor.type(), tensor.shape(), [tensor] { return Tensor(tensor); }};
}

}  // namespace ortolan::onnx
