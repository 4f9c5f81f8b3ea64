#pragma once

#include <set>

#include "onnx/node_reader.h"

namespace ortolan::onnx {

/// How deep subgraphs and calls of functions may nest.
inline constexpr int kDeepestNesting = 32;

/// The parts of a GraphProto.
struct StoredGraph {
  StoredGraph(Bytes message, const StoredAttributes& arguments);

  /// The declarations by name.
  std::map<std::string, Bytes> index_declarations() const;

  std::string name;
  std::string description;
  std::vector<StoredNode> nodes;
  std::vector<Bytes> initializers;
  std::vector<Bytes> sparse_initializers;
  std::vector<Bytes> inputs;
  std::vector<Bytes> outputs;
  std::vector<Bytes> declarations;  // Of its outputs and inner values.
};

/// Throws if `depth` is beyond the limit.
void check_nesting(int depth);

/// The names that a node's subgraphs read from the graphs around them.
std::set<std::string> captures_of(const StoredNode& node, const StoredAttributes& arguments, int depth);

}  // namespace ortolan::onnx
