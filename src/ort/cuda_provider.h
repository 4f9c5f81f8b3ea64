// ONNX Runtime's CUDA provider.
#pragma once

#include "ort/options.h"

/// By key, as programs give them. All but the device, TF32 and the stream tune parts that Ortolan lacks.
struct OrtCUDAProviderOptionsV2 {
  ortolan::ort::Config config;
};

namespace ortolan::ort {

inline constexpr const char* kCudaProvider = "CUDAExecutionProvider";

/// Throws with what is missing, and leaves `options` as they were.
void append_cuda(OrtSessionOptions& options, const Config& settings);

}  // namespace ortolan::ort
