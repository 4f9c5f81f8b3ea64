#include <dlfcn.h>

#include <bit>
#include <cstring>
#include <string>
#include <utility>

#include "machine.h"

using namespace emulator;

struct CUgraph_st {
  std::vector<Work> work;
};

struct CUgraphExec_st : CUgraph_st {};

namespace {

thread_local bool thread_is_capturing = false;

void expect_unsafe_call_is_allowed() {
  expect(context_depth() > 0 && !thread_is_capturing, "a context, and no capture on this thread");
}

}  // namespace

CUresult cuGetErrorString(CUresult status, const char** reason) {
  *reason = status == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "an emulated error";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned /*flags*/) {
  return setting("EMULATED_DEVICES", 1) == 0 ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = static_cast<int>(setting("EMULATED_DRIVER", CUDA_VERSION));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* devices) {
  *devices = static_cast<int>(setting("EMULATED_DEVICES", 1));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int index) {
  *device = index;
  return CUDA_SUCCESS;
}

/// It is an H100 with one multiprocessor, so that small tensors make kernels loop.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute name, CUdevice /*device*/) {
  *value = name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9
           : name == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT   ? 1
                                                                : 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  *context = nullptr;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext /*context*/) {
  ++context_depth();
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* /*context*/) {
  expect(--context_depth() >= 0, "a context to pop");
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  expect_unsafe_call_is_allowed();
  expect(bytes > 0, "a size");
  *address = std::bit_cast<CUdeviceptr>(allocate(bytes));
  return *address == 0 ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  expect_unsafe_call_is_allowed();
  release(std::bit_cast<void*>(address));
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void** memory, size_t bytes) {
  expect_unsafe_call_is_allowed();
  *memory = new char[bytes];
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* memory) {
  delete[] static_cast<char*>(memory);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to_address, CUdeviceptr from_address, size_t bytes, CUstream stream) {
  auto* to = std::bit_cast<void*>(to_address);
  const auto* from = std::bit_cast<void*>(from_address);
  count(!is_on_device(from, bytes) ? "uploads" : !is_on_device(to, bytes) ? "downloads" : "copies on the device");
  submit(stream, [=] { std::memcpy(to, from, bytes); });
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  expect(stream->queued.empty(), "all work to be waited for");
  delete stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  expect_unsafe_call_is_allowed();
  if (stream != nullptr) drain(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  stream->is_capturing = thread_is_capturing = true;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  stream->is_capturing = thread_is_capturing = false;
  *graph = new CUgraph_st{std::exchange(stream->captured, {})};
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec* instance, CUgraph graph, unsigned long long /*flags*/) {
  *instance = new CUgraphExec_st{*graph};
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  count("replays");
  for (const Work& work : instance->work) submit(stream, work);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec instance) {
  delete instance;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* path) {
  expect_unsafe_call_is_allowed();
  *module = static_cast<CUmodule>(dlopen(static_cast<const char*>(path), RTLD_NOW | RTLD_LOCAL));
  expect(*module != nullptr, "a compiled kernel");
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = reinterpret_cast<CUfunction>(module);
  return dlsym(module, name) != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned /*grid_y*/, unsigned /*grid_z*/,
                        unsigned threads, unsigned /*block_y*/, unsigned /*block_z*/, unsigned /*shared_bytes*/,
                        CUstream stream, void** parameters, void** /*extra*/) {
  constexpr int kMostArgumentBytes = 4096;
  count("launches");
  const int bytes = *static_cast<int*>(dlsym(function, "kArgumentBytes"));
  expect(blocks > 0 && bytes <= kMostArgumentBytes, "a grid, and arguments that fit");
  std::vector<void*> words(bytes / sizeof(void*));
  std::memcpy(static_cast<void*>(words.data()), parameters[0], bytes);
  for (int array = 0; array < *static_cast<int*>(dlsym(function, "kArrayCount")); ++array)
    expect(words[array] == nullptr || is_on_device(words[array], 0), "arrays on the device");
  auto* launch = reinterpret_cast<void (*)(const void*, unsigned, unsigned, bool)>(dlsym(function, "launch"));
  const bool has_warps = *static_cast<bool*>(dlsym(function, "kHasWarps"));
  submit(stream, [=] { launch(static_cast<const void*>(words.data()), blocks, threads, has_warps); });
  return CUDA_SUCCESS;
}
