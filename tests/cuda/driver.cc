#include <dlfcn.h>

#include <bit>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "machine.h"
#include "threads.h"

using namespace emulator;

struct CUgraph_st {
  std::vector<Work> work;
};

struct CUgraphExec_st : CUgraph_st {};

namespace {

constexpr unsigned kMostSharedBytes = 227 << 10;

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

/// It is an H100 with few multiprocessors, so that small tensors make kernels loop and take large tiles.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute name, CUdevice /*device*/) {
  const std::map<CUdevice_attribute, int64_t> attributes{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, setting("EMULATED_GENERATION", 9)},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kMostSharedBytes}};
  *value = static_cast<int>(attributes.at(name));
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
  *function = static_cast<CUfunction>(dlsym(module, "kKernel"));
  return dlsym(module, name) != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncSetAttribute(CUfunction /*function*/, CUfunction_attribute /*name*/, int /*value*/) {
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters, void** /*extra*/) {
  constexpr int kMostArgumentBytes = 4096;
  constexpr unsigned kLargestCluster = 8;
  count("launches");
  const Kernel& kernel = *reinterpret_cast<const Kernel*>(function);
  Grid grid{config->gridDimX, config->blockDimX, 1, config->sharedMemBytes};
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) grid.blocks_per_cluster = attribute.value.clusterDim.x;
  }
  expect(grid.blocks > 0 && grid.blocks_per_cluster <= kLargestCluster && grid.blocks % grid.blocks_per_cluster == 0,
         "a grid");
  expect(kernel.argument_bytes <= kMostArgumentBytes && grid.shared_bytes <= kMostSharedBytes,
         "arguments and shared memory that fit");
  std::vector<void*> words(kernel.argument_bytes / sizeof(void*));
  std::memcpy(static_cast<void*>(words.data()), parameters[0], kernel.argument_bytes);
  for (const void* array : std::span(words).first(kernel.array_count))
    expect(array == nullptr || is_on_device(array, 0), "arrays on the device");
  submit(config->hStream, [=] { run_grid(grid, kernel, static_cast<const void*>(words.data())); });
  return CUDA_SUCCESS;
}
