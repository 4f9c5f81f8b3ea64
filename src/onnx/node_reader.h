// Nodes, attributes and functions as the file has them, with values still referred to by name.
#pragma once

#include <map>

#include "graph/attributes.h"
#include "onnx/tensor_reader.h"

namespace ortolan::onnx {

using Opsets = std::map<std::string, int64_t>;

/// AttributeProtos by name.
using StoredAttributes = std::map<std::string, Bytes>;

struct StoredNode {
  std::string name;
  std::string domain;
  std::string type;  // With its domain, as the registry spells it.
  std::string overload;
  Texts inputs;
  Texts outputs;
  StoredAttributes attributes;
};

struct StoredFunction {
  Texts inputs;
  Texts outputs;
  StoredAttributes defaults;
  std::vector<Bytes> nodes;
  Opsets opsets;
};

/// By type and overload.
using Functions = std::map<std::pair<std::string, std::string>, StoredFunction>;

/// Within a function, attributes that refer to the caller's are taken from `arguments`, or dropped if it has none.
StoredNode read_node(Bytes message, const StoredAttributes& arguments);

/// Such as "Conv node 'stem'".
std::string to_string(const StoredNode& node);

Functions::value_type read_function(Bytes message);
void read_opset(Bytes message, Opsets& opsets);

/// The GraphProto in an attribute, if it has one.
std::optional<Bytes> graph_in(Bytes attribute);

/// An attribute that is not a graph; absent if it is of a kind that no operator reads.
std::optional<Attribute> read_attribute(Bytes message, Source& source);

/// The value of a Constant node.
StoredTensor read_constant(const StoredNode& node, Source& source);

}  // namespace ortolan::onnx
