#pragma once

#include <ortolan/inspection.h>

#include <unordered_set>

#include "graph/graph.h"
#include "graph/registry.h"
#include "onnx/source.h"

namespace ortolan::onnx {

/// How a model's inputs and outputs are to differ from those that it lists.
struct ExtraPorts {
  std::set<std::string> fed;      // Optional inputs that are to be read as ordinary ones.
  std::set<std::string> fetched;  // Inner values that are to be outputs.

  bool empty() const { return fed.empty() && fetched.empty(); }
  friend bool operator==(const ExtraPorts&, const ExtraPorts&) = default;
};

struct Request {
  Source& source;
  const Registry& registry;
  const Options& options;
  const ExtraPorts& extra;
  std::vector<WrittenNode>* outline = nullptr;  // If given, it gets the nodes, and unknown operators are no error.
};

struct StoredModel {
  Graph graph;                        // Its large constants are still to be read from the source.
  std::vector<Port> inputs;           // In step with the graph's.
  std::vector<Port> optional_inputs;  // Initializers that are also listed as inputs, which the graph has as constants.
  std::vector<Port> outputs;
  Metadata metadata;
  std::unordered_set<std::string> value_names;  // Of the outermost graph.
};

StoredModel read_model(const Request& request);

}  // namespace ortolan::onnx
