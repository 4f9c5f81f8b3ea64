#include "ort/cuda_provider.h"
#include "ort/exports.h"
#include "ort/providers.h"
#include "ort/table.h"

namespace {

template <class Action>
OrtStatus* status_of(Action action) {
  try {
    action();
    return nullptr;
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

OrtStatus* OrtSessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions* options, int device) {
  using namespace ortolan::ort;
  return status_of([&] { append_cuda(present(options), {{{"device_id", std::to_string(device)}}}); });
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_Tensorrt(OrtSessionOptions* /*options*/, int /*device*/) {
  return status_of([] { ortolan::ort::refuse_vendor("TensorRT"); });
}
