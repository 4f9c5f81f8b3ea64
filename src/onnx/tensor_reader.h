#pragma once

#include <ortolan/tensor.h>

#include <map>

#include "onnx/source.h"

namespace ortolan::onnx {

/// A TensorProto whose elements have not been read yet.
struct StoredTensor {
  std::string name;
  DataType type = DataType::Undefined;
  Shape shape;
  std::function<Tensor()> read;
  std::string data_file;  // If it is stored outside the model.
};

/// If its name is among `replacements`, its own elements are never looked at.
StoredTensor read_tensor(Bytes message, Source& source, const std::map<std::string, Tensor>& replacements = {});

/// A SparseTensorProto, which reads as a dense tensor.
StoredTensor read_sparse_tensor(Bytes message, Source& source);

}  // namespace ortolan::onnx
