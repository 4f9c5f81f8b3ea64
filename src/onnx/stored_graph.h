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

/// Functions that call each other, or pass graphs on, can make a small file stand for a model of any size. These throw
/// once that passes a limit.
class Expansion {
 public:
  explicit Expansion(size_t file_bytes);

  void add(const StoredFunction& called);
  void add(const StoredNode& node);
  void add_bytes(size_t bytes);

 private:
  size_t most_bytes_;
  size_t bytes_ = 0;
  int64_t nodes_ = 0;
};

/// Throws if `depth` is beyond the limit.
void check_nesting(int depth);

/// The names that a node's subgraphs read from the graphs around them.
std::set<std::string> captures_of(const StoredNode& node, const StoredAttributes& arguments, int depth,
                                  Expansion& expansion);

}  // namespace ortolan::onnx
