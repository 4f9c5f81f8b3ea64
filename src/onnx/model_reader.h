#pragma once

#include <ortolan/model.h>

#include "graph/graph.h"
#include "graph/registry.h"
#include "onnx/source.h"

namespace ortolan::onnx {

struct Request {
  const Source& source;
  const Registry& registry;
  const Options& options;
  const std::set<std::string>& fed;  // The optional inputs that are to be read as ordinary ones.
};

struct StoredModel {
  Graph graph;                        // Its large constants are still to be read from the source.
  std::vector<Port> inputs;           // In step with the graph's.
  std::vector<Port> optional_inputs;  // Initializers that are also listed as inputs, which the graph has as constants.
  std::vector<Port> outputs;
  Metadata metadata;
};

StoredModel read_model(const Request& request);

}  // namespace ortolan::onnx
