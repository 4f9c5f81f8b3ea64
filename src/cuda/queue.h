#pragma once

#include "cuda/device/arguments.h"
#include "cuda/gpu.h"
#include "graph/accelerator.h"

namespace ortolan::cuda {

/// A stream, with all that the work in it needs.
class Queue final : public DeviceQueue {
 public:
  /// It never grows, since recorded launches have its address.
  static constexpr size_t kWorkspaceBytes = 64 << 20;

  Queue(Gpu& gpu, bool allows_tf32);
  ~Queue() override;

  bool has_kernel_for(const Task& task) const override;
  Launch prepare(Task task) override;
  Launch record(FunctionRef<void()> launches) override;
  void copy(void* to, Device to_device, const void* from, Device from_device, size_t bytes) override;
  void finish() override;
  void abandon() noexcept override;

  Gpu& gpu() const { return gpu_; }
  CUstream stream() const { return stream_.get(); }
  bool allows_tf32() const { return allows_tf32_; }

  /// Whether a product of that type takes three of TF32, to be as close as float32.
  bool splits(DataType type, Accuracy accuracy) const {
    return type == DataType::Float32 && !allows_tf32_ && accuracy != Accuracy::BFloat16;
  }

  // These are made when they are first asked for, which must not be while recording.
  cublasLtHandle_t blas_handle();
  cudnnHandle_t dnn_handle();
  void* workspace();

  /// Where a kernel leaves a Fault, which finish() then throws.
  Fault* fault_address();

 private:
  struct Download {
    void* to;
    std::span<const std::byte> staged;
  };

  /// Room in pinned memory until finish(); empty if there is too little.
  std::span<std::byte> stage(size_t bytes);

  Gpu& gpu_;
  bool allows_tf32_;
  Owned<CUstream> stream_;
  Owned<cublasLtHandle_t> blas_handle_;
  Owned<cudnnHandle_t> dnn_handle_;
  Memory workspace_;
  Memory fault_;
  Memory staging_;
  size_t staged_bytes_ = 0;
  std::vector<Download> downloads_;
};

// Each in the file of its kind. The launches need the context in use.
Launch launch_for(Queue& queue, const ProgramTask& task);
Launch launch_for(Queue& queue, const PrimitiveTask& task);
Launch launch_for(Queue& queue, const GatherTask& task);
Launch launch_for(Queue& queue, const RowTask& task);
Launch launch_for(Queue& queue, const PoolTask& task);
Launch launch_for(Queue& queue, const ProductTask& task);
Launch launch_for(Queue& queue, const ConvolutionTask& task);
Launch launch_for(Queue& queue, const AttentionTask& task);

bool has_kernel_for(const Queue& queue, const ConvolutionTask& task);
bool has_kernel_for(const Queue& queue, const AttentionTask& task);

}  // namespace ortolan::cuda
