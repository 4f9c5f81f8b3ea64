// The files in which ONNX's tests keep inputs and outputs.
#include <ortolan/inspection.h>

#include "base/fail.h"
#include "onnx/tensor_reader.h"

namespace ortolan {
namespace onnx {
namespace {

Tensor read_value(Bytes message, const Port& port, Source& source);

Tensor read_optional(Bytes message, Port port, Source& source) {
  enum { kFirstValue = 3 };
  port.is_optional = false;
  for (const Field& field : Fields(message)) {
    if (field.number() >= kFirstValue) return read_value(field.bytes(), port, source);
  }
  return {};
}

Tensor read_sequence(Bytes message, const Port& port, Source& source) {
  enum { kFirstValues = 3 };
  const Port item = port.parts.empty() ? Port() : port.parts[0];
  std::vector<Tensor> items;
  for (const Field& field : Fields(message)) {
    if (field.number() >= kFirstValues) items.push_back(read_value(field.bytes(), item, source));
  }
  return Tensor::sequence(std::move(items));
}

Tensor read_value(Bytes message, const Port& port, Source& source) {
  if (port.is_optional) return read_optional(message, port, source);
  if (port.type == DataType::Sequence) return read_sequence(message, port, source);
  if (port.type == DataType::Map) fail(ErrorKind::Unsupported, "maps are not read from .pb files");
  return read_tensor(message, source).read();
}

}  // namespace
}  // namespace onnx

NamedTensor parse_onnx_value(std::span<const std::byte> bytes, const Port& port) {
  enum { kCollectionName = 1, kTensorName = 8 };
  const bool is_tensor = !port.is_optional && port.type != DataType::Sequence;
  onnx::Source source(bytes, {});
  return {onnx::string_in(bytes, is_tensor ? kTensorName : kCollectionName),
          with_own_errors([&] { return onnx::read_value(bytes, port, source); })};
}

}  // namespace ortolan
