#include "ort/exports.h"
#include "ort/providers.h"
#include "ort/table.h"

namespace {

OrtStatus* refusal_of(std::string_view vendor) {
  try {
    ortolan::ort::refuse_vendor(vendor);
  } catch (...) {
    return ortolan::ort::status_of_current_exception();
  }
}

}  // namespace

const OrtApiBase* OrtGetApiBase() {
  return ortolan::ort::api_base();
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions* /*options*/, int /*uses_arena*/) {
  return nullptr;
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions* /*options*/, int /*device*/) {
  return refusal_of("CUDA");
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_Tensorrt(OrtSessionOptions* /*options*/, int /*device*/) {
  return refusal_of("TensorRT");
}
