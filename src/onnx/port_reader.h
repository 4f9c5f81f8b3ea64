#pragma once

#include <ortolan/model.h>

#include "onnx/wire.h"

namespace ortolan::onnx {

/// A ValueInfoProto. The type is Undefined if the file gives none.
Port read_port(Bytes message);

/// A TypeProto.
Port read_type(Bytes message);

/// Gives the free axes the sizes that `options` has for them.
void fix_free_sizes(Port& port, const Options& options);

}  // namespace ortolan::onnx
