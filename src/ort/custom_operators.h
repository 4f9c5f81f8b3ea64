// Operators written for ONNX Runtime, as operators of our C++ API.
#pragma once

#include <ortolan/custom_operator.h>

#include "ort/logger.h"

struct OrtSessionOptions;

struct OrtCustomOpDomain {
  std::string name;
  std::vector<const OrtCustomOp*> operators;
};

namespace ortolan::ort {

/// Those of the domains in `options`. Their kernels log to `logger`, and share loops among `threads`.
std::map<std::string, CustomOperator> custom_operators(const OrtSessionOptions& options, const OrtLogger& logger,
                                                       int threads);

/// Opens a shared library and has it add its domains to `options`. Returns its handle.
void* add_operator_library(OrtSessionOptions& options, const std::string& path);

}  // namespace ortolan::ort
