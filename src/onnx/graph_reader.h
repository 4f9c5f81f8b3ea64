#pragma once

#include "onnx/model_reader.h"
#include "onnx/node_reader.h"

namespace ortolan::onnx {

struct Definitions {
  const Source& source;
  const Registry& registry;
  const Functions& functions;
};

/// Reads a GraphProto into `model`, whose opsets are already known. Calls of functions are replaced by their nodes.
void read_graph(Bytes message, const Definitions& definitions, StoredModel& model);

}  // namespace ortolan::onnx
