#pragma once

#include "graph/attributes.h"
#include "onnx/tensor_reader.h"

namespace ortolan::onnx {

/// A NodeProto, with values still referred to by name.
struct StoredNode {
  std::string name;
  std::string domain;
  std::string type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Bytes> attributes;
};

StoredNode read_node(Bytes message);

Attributes read_attributes(const StoredNode& node, int64_t opset, const Source& source);

/// The value of a Constant node.
StoredTensor read_constant(const StoredNode& node, const Source& source);

/// A number or a list of numbers, as a tensor.
Tensor tensor_of(const Attribute& attribute);

/// The default domain has two spellings; ours is "".
std::string normal_domain(std::string domain);

}  // namespace ortolan::onnx
