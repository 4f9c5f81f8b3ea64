#include "onnx/port_reader.h"

#include "base/types.h"

namespace ortolan::onnx {
namespace {

Dimension read_dimension(Bytes message) {
  enum { kValue = 1, kParam = 2 };
  Dimension dimension;
  for (const Field& field : Fields(message)) {
    // Some exporters write -1 for a free axis.
    if (field.number() == kValue && field.integer() >= 0) dimension.size = field.integer();
    if (field.number() == kParam) dimension.name = field.string();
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

void read_type(Bytes message, Port& port) {
  enum { kTensorType = 1, kDenotation = 6 };
  for (const Field& field : Fields(message)) {
    if (field.number() == kTensorType) {
      read_tensor_type(field.bytes(), port);
    } else if (field.number() != kDenotation) {
      fail(ErrorKind::Unsupported, "only tensors are supported, not sequences, maps or optionals");
    }
  }
}

}  // namespace

Port read_port(Bytes message) {
  enum { kName = 1, kType = 2 };
  Port port;
  Bytes type;
  for (const Field& field : Fields(message)) {
    if (field.number() == kName) port.name = field.string();
    if (field.number() == kType) type = field.bytes();
  }
  with_context([&] { return text("'{}'", port.name); }, [&] { read_type(type, port); });
  return port;
}

}  // namespace ortolan::onnx
