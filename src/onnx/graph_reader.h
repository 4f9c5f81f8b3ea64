#pragma once

#include "onnx/model_reader.h"
#include "onnx/node_reader.h"

namespace ortolan::onnx {

/// Reads a GraphProto into `model`, whose opsets are already known. Calls of functions are replaced by their nodes.
void read_graph(Bytes message, const Request& request, const Functions& functions, StoredModel& model);

}  // namespace ortolan::onnx
