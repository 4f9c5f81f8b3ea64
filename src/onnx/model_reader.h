#pragma once

#include <ortolan/model.h>

#include "graph/graph.h"
#include "graph/registry.h"
#include "onnx/source.h"

namespace ortolan::onnx {

struct StoredModel {
  Graph graph;               // Its large constants are still to be read from the source.
  std::vector<Port> inputs;  // In step with the graph's. Initializers that are also listed as inputs are left out.
  std::vector<Port> outputs;
  Metadata metadata;
};

StoredModel read_model(const Source& source, const Registry& registry);

}  // namespace ortolan::onnx
