#pragma once

#include <ortolan/model.h>

#include "onnx/wire.h"

namespace ortolan::onnx {

/// A ValueInfoProto. The type is Undefined if the file gives none.
Port read_port(Bytes message);

/// A TypeProto.
Port read_type(Bytes message);

}  // namespace ortolan::onnx
