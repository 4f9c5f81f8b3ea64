#pragma once

#include <ortolan/tensor.h>

#include "onnx/source.h"

namespace ortolan::onnx {

/// A TensorProto whose elements have not been read yet.
struct StoredTensor {
  std::string name;
  DataType type = DataType::Undefined;
  Shape shape;
  std::function<Tensor()> read;
};

StoredTensor read_tensor(Bytes message, const Source& source);

/// A SparseTensorProto, which reads as a dense tensor.
StoredTensor read_sparse_tensor(Bytes message, const Source& source);

}  // namespace ortolan::onnx
