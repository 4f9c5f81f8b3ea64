#pragma once

#include "base/file.h"
#include "base/memory.h"

namespace ortolan::onnx {

/// Raw data of this size or more is left in the file.
inline constexpr size_t kLeastSkippedBytes = 16 << 10;

/// A model's file, byte for byte, but for the raw data of its large tensors, whose places take no memory.
Memory read_skeleton(const File& file);

}  // namespace ortolan::onnx
