// NVIDIA's libraries, each opened when it is first needed, so that one that is missing can be named.
#pragma once

#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>
#include <nvrtc.h>

#include <functional>
#include <memory>
#include <string>

namespace ortolan::cuda {

class Library {
 public:
  /// Gives the error for a function's status, which is not 0.
  using Complaint = void (*)(const char* function, int status);

  /// `remedy` says where to get it.
  Library(std::string file, std::string remedy, Complaint complaint);

  void* find(const char* function) const;
  void complain(const char* function, int status) const { complaint_(function, status); }

 private:
  std::string file_;
  std::string remedy_;
  Complaint complaint_;
  void* handle_;
};

template <class Signature>
class Call;

template <class Result, class... Arguments>
class Call<Result(Arguments...)> {
 public:
  Call(const Library& library, const char* name)
      : library_(library), name_(name), function_(reinterpret_cast<Result (*)(Arguments...)>(library.find(name))) {}

  /// Throws unless the status is 0.
  void operator()(Arguments... arguments) const { require_success(unchecked(arguments...)); }

  Result unchecked(Arguments... arguments) const { return function_(arguments...); }
  void require_success(Result status) const {
    if (status != Result{}) library_.complain(name_, static_cast<int>(status));
  }

 private:
  const Library& library_;
  const char* name_;
  Result (*function_)(Arguments...);
};

/// An object of one of the libraries, which `destroy` ends.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

template <class Handle, class Destroy>
Owned<Handle> own(Handle handle, const Destroy& destroy) {
  return {handle, [&destroy](Handle doomed) { destroy.unchecked(doomed); }};
}

/// For the functions that take the new object's address first.
template <class Status, class Handle, class... Parameters, class Destroy, class... Arguments>
Owned<Handle> make(const Call<Status(Handle*, Parameters...)>& create, const Destroy& destroy, Arguments... arguments) {
  Handle handle{};
  create(&handle, arguments...);
  return own(handle, destroy);
}

struct Driver {
  Library library;
  Call<decltype(cuGetErrorString)> error_string{library, "cuGetErrorString"};
  Call<decltype(cuInit)> initialize{library, "cuInit"};
  Call<decltype(cuDriverGetVersion)> version{library, "cuDriverGetVersion"};
  Call<decltype(cuDeviceGetCount)> count_devices{library, "cuDeviceGetCount"};
  Call<decltype(cuDeviceGet)> get_device{library, "cuDeviceGet"};
  Call<decltype(cuDeviceGetAttribute)> get_attribute{library, "cuDeviceGetAttribute"};
  Call<decltype(cuDevicePrimaryCtxRetain)> retain_context{library, "cuDevicePrimaryCtxRetain"};
  Call<decltype(cuCtxPushCurrent)> push_context{library, "cuCtxPushCurrent_v2"};
  Call<decltype(cuCtxPopCurrent)> pop_context{library, "cuCtxPopCurrent_v2"};
  Call<decltype(cuMemAlloc)> allocate{library, "cuMemAlloc_v2"};
  Call<decltype(cuMemFree)> free{library, "cuMemFree_v2"};
  Call<decltype(cuMemAllocHost)> allocate_pinned{library, "cuMemAllocHost_v2"};
  Call<decltype(cuMemFreeHost)> free_pinned{library, "cuMemFreeHost"};
  Call<decltype(cuMemcpyAsync)> copy{library, "cuMemcpyAsync"};
  Call<decltype(cuStreamCreate)> create_stream{library, "cuStreamCreate"};
  Call<decltype(cuStreamDestroy)> destroy_stream{library, "cuStreamDestroy_v2"};
  Call<decltype(cuStreamSynchronize)> wait{library, "cuStreamSynchronize"};
  Call<decltype(cuStreamBeginCapture)> begin_capture{library, "cuStreamBeginCapture_v2"};
  Call<decltype(cuStreamEndCapture)> end_capture{library, "cuStreamEndCapture"};
  Call<decltype(cuGraphInstantiateWithFlags)> instantiate_graph{library, "cuGraphInstantiateWithFlags"};
  Call<decltype(cuGraphLaunch)> launch_graph{library, "cuGraphLaunch"};
  Call<decltype(cuGraphDestroy)> destroy_graph{library, "cuGraphDestroy"};
  Call<decltype(cuGraphExecDestroy)> destroy_instance{library, "cuGraphExecDestroy"};
  Call<decltype(cuModuleLoadData)> load_module{library, "cuModuleLoadData"};
  Call<decltype(cuModuleGetFunction)> get_function{library, "cuModuleGetFunction"};
  Call<decltype(cuFuncSetAttribute)> set_function{library, "cuFuncSetAttribute"};
  Call<decltype(cuLaunchKernelEx)> launch{library, "cuLaunchKernelEx"};
};

struct Compiler {
  Library library;
  Call<decltype(nvrtcGetErrorString)> error_string{library, "nvrtcGetErrorString"};
  Call<decltype(nvrtcCreateProgram)> create{library, "nvrtcCreateProgram"};
  Call<decltype(nvrtcDestroyProgram)> destroy{library, "nvrtcDestroyProgram"};
  Call<decltype(nvrtcCompileProgram)> compile{library, "nvrtcCompileProgram"};
  Call<decltype(nvrtcGetProgramLogSize)> log_size{library, "nvrtcGetProgramLogSize"};
  Call<decltype(nvrtcGetProgramLog)> log{library, "nvrtcGetProgramLog"};
  Call<decltype(nvrtcGetCUBINSize)> code_size{library, "nvrtcGetCUBINSize"};
  Call<decltype(nvrtcGetCUBIN)> code{library, "nvrtcGetCUBIN"};
};

struct Blas {
  Library library;
  Call<decltype(cublasLtGetStatusString)> error_string{library, "cublasLtGetStatusString"};
  Call<decltype(cublasLtCreate)> create{library, "cublasLtCreate"};
  Call<decltype(cublasLtDestroy)> destroy{library, "cublasLtDestroy"};
  Call<decltype(cublasLtMatmulDescCreate)> create_product{library, "cublasLtMatmulDescCreate"};
  Call<decltype(cublasLtMatmulDescDestroy)> destroy_product{library, "cublasLtMatmulDescDestroy"};
  Call<decltype(cublasLtMatmulDescSetAttribute)> set_product{library, "cublasLtMatmulDescSetAttribute"};
  Call<decltype(cublasLtMatrixLayoutCreate)> create_layout{library, "cublasLtMatrixLayoutCreate"};
  Call<decltype(cublasLtMatrixLayoutDestroy)> destroy_layout{library, "cublasLtMatrixLayoutDestroy"};
  Call<decltype(cublasLtMatrixLayoutSetAttribute)> set_layout{library, "cublasLtMatrixLayoutSetAttribute"};
  Call<decltype(cublasLtMatmulPreferenceCreate)> create_preference{library, "cublasLtMatmulPreferenceCreate"};
  Call<decltype(cublasLtMatmulPreferenceDestroy)> destroy_preference{library, "cublasLtMatmulPreferenceDestroy"};
  Call<decltype(cublasLtMatmulPreferenceSetAttribute)> set_preference{library, "cublasLtMatmulPreferenceSetAttribute"};
  Call<decltype(cublasLtMatmulAlgoGetHeuristic)> choose{library, "cublasLtMatmulAlgoGetHeuristic"};
  Call<decltype(cublasLtMatmul)> multiply{library, "cublasLtMatmul"};
};

struct Dnn {
  Library library;
  Call<decltype(cudnnGetErrorString)> error_string{library, "cudnnGetErrorString"};
  Call<decltype(cudnnCreate)> create{library, "cudnnCreate"};
  Call<decltype(cudnnDestroy)> destroy{library, "cudnnDestroy"};
  Call<decltype(cudnnSetStream)> set_stream{library, "cudnnSetStream"};
  Call<decltype(cudnnCreateTensorDescriptor)> create_tensor{library, "cudnnCreateTensorDescriptor"};
  Call<decltype(cudnnDestroyTensorDescriptor)> destroy_tensor{library, "cudnnDestroyTensorDescriptor"};
  Call<decltype(cudnnSetTensorNdDescriptor)> set_tensor{library, "cudnnSetTensorNdDescriptor"};
  Call<decltype(cudnnCreateFilterDescriptor)> create_filter{library, "cudnnCreateFilterDescriptor"};
  Call<decltype(cudnnDestroyFilterDescriptor)> destroy_filter{library, "cudnnDestroyFilterDescriptor"};
  Call<decltype(cudnnSetFilterNdDescriptor)> set_filter{library, "cudnnSetFilterNdDescriptor"};
  Call<decltype(cudnnCreateConvolutionDescriptor)> create_window{library, "cudnnCreateConvolutionDescriptor"};
  Call<decltype(cudnnDestroyConvolutionDescriptor)> destroy_window{library, "cudnnDestroyConvolutionDescriptor"};
  Call<decltype(cudnnSetConvolutionNdDescriptor)> set_window{library, "cudnnSetConvolutionNdDescriptor"};
  Call<decltype(cudnnSetConvolutionGroupCount)> set_groups{library, "cudnnSetConvolutionGroupCount"};
  Call<decltype(cudnnSetConvolutionMathType)> set_math{library, "cudnnSetConvolutionMathType"};
  Call<decltype(cudnnGetConvolutionForwardAlgorithm_v7)> rank_methods{library,
                                                                      "cudnnGetConvolutionForwardAlgorithm_v7"};
  Call<decltype(cudnnGetConvolutionForwardWorkspaceSize)> workspace_size{library,
                                                                         "cudnnGetConvolutionForwardWorkspaceSize"};
  Call<decltype(cudnnConvolutionForward)> convolve{library, "cudnnConvolutionForward"};
};

// They last as long as the process.
const Driver& driver();
const Compiler& compiler();
const Blas& blas();
const Dnn& dnn();

/// Opens them all, so that one that is missing is reported while the caller can still fall back on the CPU.
void require_libraries();

}  // namespace ortolan::cuda
