#include "onnx/port_reader.h"

#include "base/types.h"

namespace ortolan::onnx {
namespace {

Dimension read_dimension(Bytes message) {
  enum { kValue = 1, kParam = 2, kDenotation = 3 };
  Dimension dimension;
  for (const Field& field : Fields(message)) {
    // Some exporters write -1 for a free axis.
    if (field.number() == kValue && field.integer() >= 0) dimension.size = field.integer();
    if (field.number() == kParam) dimension.name = field.string();
    if (field.number() == kDenotation) dimension.denotation = field.string();
  }
  return dimension;
}

void read_tensor_type(Bytes message, Port& port) {
  enum { kElementType = 1, kShape = 2, kShapeDimension = 1 };
  for (const Field& field : Fields(message)) {
    if (field.number() == kElementType && field.integer() != 0) port.type = data_type_from_onnx(field.integer());
    if (field.number() != kShape) continue;
    std::vector<Dimension>& dimensions = port.dimensions.emplace();
    for (const Field& dimension : Fields(field.bytes())) {
      if (dimension.number() == kShapeDimension) dimensions.push_back(read_dimension(dimension.bytes()));
    }
  }
}

Port read_nested_type(Bytes message, int depth) {
  enum { kTensor = 1, kSequence = 4, kMap = 5, kSparse = 8, kOptional = 9, kItem = 1, kMapKey = 1, kMapValue = 2 };
  constexpr int kDeepest = 16;
  if (depth > kDeepest) fail(ErrorKind::Unsupported, "its type nests more than {} deep", kDeepest);
  const auto inner = [&](const Field& outer, uint64_t number) {
    const std::optional<Field> field = find_field(outer.bytes(), number);
    return read_nested_type(field ? field->bytes() : Bytes(), depth + 1);
  };

  Port port;
  for (const Field& field : Fields(message)) {
    if (field.number() == kTensor) read_tensor_type(field.bytes(), port);
    if (field.number() == kSparse) fail(ErrorKind::Unsupported, "sparse inputs and outputs are not supported");
    if (field.number() == kSequence) port = {"", DataType::Sequence, std::nullopt, {inner(field, kItem)}};
    if (field.number() == kMap) {
      const std::optional<Field> key = find_field(field.bytes(), kMapKey);
      port = {"",
              DataType::Map,
              std::nullopt,
              {{"", data_type_from_onnx(key ? key->integer() : 0)}, inner(field, kMapValue)}};
    }
    if (field.number() == kOptional) {
      port = inner(field, kItem);
      port.is_optional = true;
    }
  }
  return port;
}

}  // namespace

Port read_type(Bytes message) {
  enum { kDenotation = 6 };
  Port port = read_nested_type(message, 0);
  port.denotation = string_in(message, kDenotation);
  return port;
}

Port read_port(Bytes message) {
  enum { kName = 1, kType = 2 };
  const std::optional<Field> type = find_field(message, kType);
  const std::string name = string_in(message, kName);
  Port port =
      with_context([&] { return text("'{}'", name); }, [&] { return read_type(type ? type->bytes() : Bytes()); });
  port.name = name;
  return port;
}

void fix_free_sizes(Port& port, const Options& options) {
  if (!port.dimensions) return;
  for (Dimension& dimension : *port.dimensions) {
    const auto fix = [&](const std::map<std::string, int64_t>& sizes, const std::string& key) {
      const auto found = sizes.find(key);
      if (key.empty() || found == sizes.end()) return;
      if (found->second < 0 || dimension.size.value_or(found->second) != found->second) {
        fail(ErrorKind::InvalidArgument, "the axis '{}' of '{}', {}, cannot be given the size {}", key, port.name, port,
             found->second);
      }
      dimension = {found->second, "", dimension.denotation};
    };
    fix(options.sizes, dimension.name);
    fix(options.sizes_by_denotation, dimension.denotation);
  }
}

}  // namespace ortolan::onnx
