// All that libonnxruntime.so exports. Programs built against a GPU release import the last two as well.
#pragma once

#include <ortolan/export.h>

#include "ort/abi.h"

struct OrtSessionOptions;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
ORTOLAN_API const OrtApiBase* OrtGetApiBase();
ORTOLAN_API OrtStatus* OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions* options, int uses_arena);
ORTOLAN_API OrtStatus* OrtSessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions* options, int device);
ORTOLAN_API OrtStatus* OrtSessionOptionsAppendExecutionProvider_Tensorrt(OrtSessionOptions* options, int device);
}
// NOLINTEND(readability-identifier-naming)
