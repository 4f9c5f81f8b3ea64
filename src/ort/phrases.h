// The words of ONNX Runtime's errors, which programs match on. They are put before our explanation.
#pragma once

#include <ortolan/model.h>

#include "ort/status.h"

namespace ortolan::ort {

/// `path` is empty for a model in memory.
Failure failure_to_load(const Error& error, const std::filesystem::path& path);

Failure failure_to_run(const Error& error, const Model& model, std::span<const NamedTensor> inputs,
                       std::span<const NamedTensor> outputs);

}  // namespace ortolan::ort
