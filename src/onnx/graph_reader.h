#pragma once

#include "onnx/model_reader.h"

namespace ortolan::onnx {

/// Reads a GraphProto into `model`, whose opsets are already known.
void read_graph(Bytes message, const Source& source, const Registry& registry, StoredModel& model);

}  // namespace ortolan::onnx
