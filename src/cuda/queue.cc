#include "cuda/queue.h"

#include <cstring>

#include "base/fail.h"

namespace ortolan::cuda {

Queue::Queue(Gpu& gpu, bool allows_tf32) : gpu_(gpu), allows_tf32_(allows_tf32) {
  const Gpu::InUse in_use(gpu_);
  stream_ = make(driver().create_stream, driver().destroy_stream, CU_STREAM_NON_BLOCKING);
}

Queue::~Queue() {
  const Gpu::InUse in_use(gpu_);
  blas_handle_ = nullptr;
  dnn_handle_ = nullptr;
  stream_ = nullptr;
}

bool Queue::has_kernel_for(const Task& task) const {
  if (const auto* attention = std::get_if<AttentionTask>(&task)) return cuda::has_kernel_for(*this, *attention);
  return cuda::has_kernel_for(*this, std::get<ConvolutionTask>(task));
}

Launch Queue::prepare(Task task) {
  const Gpu::InUse in_use(gpu_);
  return [this, launch = std::visit([&](const auto& each) { return launch_for(*this, each); }, task)] {
    const Gpu::InUse again(gpu_);
    launch();
  };
}

Launch Queue::record(FunctionRef<void()> launches) {
  const Gpu::InUse in_use(gpu_);
  CUgraph captured = nullptr;
  driver().begin_capture(stream(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  try {
    launches();
  } catch (...) {
    if (driver().end_capture.unchecked(stream(), &captured) == CUDA_SUCCESS) driver().destroy_graph.unchecked(captured);
    throw;
  }
  driver().end_capture(stream(), &captured);
  const Owned<CUgraph> graph = own(captured, driver().destroy_graph);
  return [this, instance = make(driver().instantiate_graph, driver().destroy_instance, captured, 0)] {
    const Gpu::InUse again(gpu_);
    driver().launch_graph(instance.get(), stream());
  };
}

std::span<std::byte> Queue::stage(size_t bytes) {
  constexpr size_t kStagingBytes = 32 << 20;
  if (bytes > kStagingBytes - staged_bytes_) return {};
  if (!staging_) staging_ = gpu_.allocate_pinned(kStagingBytes);
  const std::span room(staging_.get() + staged_bytes_, bytes);
  staged_bytes_ += round_up(static_cast<int64_t>(bytes), kAlignment);
  return room;
}

void Queue::copy(void* to, Device to_device, const void* from, Device from_device, size_t bytes) {
  if (bytes == 0) return;
  const std::span<std::byte> staged = to_device == from_device ? std::span<std::byte>() : stage(bytes);
  if (!staged.empty() && from_device.is_cpu()) {
    from = std::memcpy(staged.data(), from, bytes);
  } else if (!staged.empty()) {
    downloads_.push_back({std::exchange(to, staged.data()), staged});
  }
  const Gpu::InUse in_use(gpu_);
  driver().copy(address_of(to), address_of(from), bytes, stream());
}

void Queue::finish() {
  const Gpu::InUse in_use(gpu_);
  driver().wait(stream());
  const Fault fault = fault_ ? std::exchange(*fault_address(), {}) : Fault{};
  for (const auto& [to, staged] : downloads_) std::memcpy(to, staged.data(), staged.size());
  downloads_.clear();
  staged_bytes_ = 0;
  if (fault.has_happened != 0) {
    fail(ErrorKind::Computation, "index {} is outside [{}, {}]", fault.index, -fault.axis_size, fault.axis_size - 1);
  }
}

void Queue::abandon() noexcept {
  const Gpu::InUse in_use(gpu_);
  gpu_.opened_driver().wait.unchecked(stream());
  if (fault_) std::memset(fault_.get(), 0, sizeof(Fault));
  downloads_.clear();
  staged_bytes_ = 0;
}

cublasLtHandle_t Queue::blas_handle() {
  if (!blas_handle_) blas_handle_ = make(blas().create, blas().destroy);
  return blas_handle_.get();
}

cudnnHandle_t Queue::dnn_handle() {
  if (dnn_handle_) return dnn_handle_.get();
  Owned<cudnnHandle_t> handle = make(dnn().create, dnn().destroy);
  dnn().set_stream(handle.get(), stream());
  dnn_handle_ = std::move(handle);
  return dnn_handle_.get();
}

void* Queue::workspace() {
  if (!workspace_) workspace_ = gpu_.allocate(kWorkspaceBytes);
  return workspace_.get();
}

Fault* Queue::fault_address() {
  if (!fault_) {
    fault_ = gpu_.allocate_pinned(sizeof(Fault));  // Kernels can write there, so a run needs no copy to look at it.
    std::memset(fault_.get(), 0, sizeof(Fault));
  }
  return reinterpret_cast<Fault*>(fault_.get());
}

}  // namespace ortolan::cuda
