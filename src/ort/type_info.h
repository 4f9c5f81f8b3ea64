// Types and shapes in ONNX Runtime's terms, where a free size is -1.
#pragma once

#include <ortolan/port.h>

#include "ort/abi.h"

struct OrtTensorTypeAndShapeInfo {
  OrtTensorTypeAndShapeInfo() = default;
  explicit OrtTensorTypeAndShapeInfo(const ortolan::Port& port);

  ONNXTensorElementDataType type = ONNXTensorElementDataType::Undefined;
  bool has_shape = false;
  std::vector<int64_t> sizes;
  std::vector<std::string> names;
};

struct OrtSequenceTypeInfo {
  const ortolan::Port& port;
};

struct OrtMapTypeInfo {
  const ortolan::Port& port;
};

struct OrtOptionalTypeInfo {
  const ortolan::Port& port;
};

/// Programs cast it to whichever of its members fits.
struct OrtTypeInfo {
  explicit OrtTypeInfo(ortolan::Port given) : port(std::move(given)) {}
  OrtTypeInfo(const OrtTypeInfo&) = delete;
  OrtTypeInfo& operator=(const OrtTypeInfo&) = delete;

  ortolan::Port port;
  OrtTensorTypeAndShapeInfo tensor{port};
  OrtSequenceTypeInfo sequence{port};
  OrtMapTypeInfo map{port};
  OrtOptionalTypeInfo optional{port};
};

namespace ortolan::ort {

ONNXTensorElementDataType to_abi(DataType type);

/// Throws if Ortolan has no such type.
DataType from_abi(ONNXTensorElementDataType type);

ONNXType kind_of(DataType type);

/// The type that `value` has.
Port port_of(const Tensor& value);

/// Such as "tensor(float)" or "seq(map(int64,tensor(float)))".
std::string type_name(const Port& port);

}  // namespace ortolan::ort
