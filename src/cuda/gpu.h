#pragma once

#include "base/memory.h"
#include "cuda/kernel_store.h"

namespace ortolan::cuda {

/// One device, with the context that other libraries in the process use too. It lasts as long as the process.
class Gpu {
 public:
  /// Makes the context the thread's own while it lives. Every call into NVIDIA's libraries needs that.
  class InUse {
   public:
    explicit InUse(const Gpu& gpu)
        : driver_(gpu.driver_), is_pushed_(driver_.push_context.unchecked(gpu.context_) == CUDA_SUCCESS) {}
    ~InUse();
    InUse(const InUse&) = delete;
    InUse& operator=(const InUse&) = delete;

   private:
    const Driver& driver_;
    bool is_pushed_;  // If not, as when the process is ending, the next call reports why.
  };

  /// Throws with what is missing.
  static Gpu& numbered(int index);

  /// For where nothing may throw, as driver() can.
  const Driver& opened_driver() const { return driver_; }

  int architecture() const { return architecture_; }
  int multiprocessors() const { return multiprocessors_; }
  int most_shared_bytes() const { return most_shared_bytes_; }

  /// Whether blocks can form clusters, and a kernel can start before the one before it ends.
  bool is_hopper_or_newer() const { return architecture_ >= 90; }

  KernelStore& kernels() { return kernels_; }

  Memory allocate(size_t bytes) const;
  Memory allocate_pinned(size_t bytes) const;

  /// Between any memory, and complete on return.
  void copy(void* to, const void* from, size_t bytes) const;

 private:
  explicit Gpu(int index);

  const Driver& driver_ = driver();
  CUcontext context_ = nullptr;
  CUstream copying_stream_ = nullptr;
  int architecture_ = 0;
  int multiprocessors_ = 0;
  int most_shared_bytes_ = 0;
  KernelStore kernels_{*this};
};

inline CUdeviceptr address_of(const void* memory) {
  return reinterpret_cast<CUdeviceptr>(memory);
}

}  // namespace ortolan::cuda
