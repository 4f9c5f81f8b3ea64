// The library's entrance.
#include "base/fail.h"
#include "cuda/queue.h"

namespace ortolan::cuda {
namespace {

class CudaAccelerator final : public Accelerator {
 public:
  explicit CudaAccelerator(const Options& options)
      : device_(options.device),
        gpu_(Gpu::numbered(device_.index)),
        callers_stream_(static_cast<CUstream>(options.stream)),
        allows_tf32_(options.allows_tf32) {}

  Device device() const override { return device_; }
  Memory allocate(size_t bytes) const override { return gpu_.allocate(bytes); }
  void copy(void* to, const void* from, size_t bytes) const override { gpu_.copy(to, from, bytes); }
  std::unique_ptr<DeviceQueue> new_queue() const override { return std::make_unique<Queue>(gpu_, allows_tf32_); }

  void wait_for_caller() const override {
    const Gpu::InUse in_use(gpu_);
    driver().wait(callers_stream_);
  }

 private:
  Device device_;
  Gpu& gpu_;
  CUstream callers_stream_;
  bool allows_tf32_;
};

}  // namespace

extern "C" ORTOLAN_API void ortolan_require_libraries() {
  require_libraries();
}

extern "C" ORTOLAN_API Accelerator* ortolan_open_accelerator(const char* version, const Options& options) {
  if (std::string_view(version) != ORTOLAN_VERSION)
    fail(ErrorKind::Unsupported, "libortolan_cuda.so is of Ortolan {}, but the engine is of {}", ORTOLAN_VERSION,
         version);
  require_libraries();
  return new CudaAccelerator(options);
}

}  // namespace ortolan::cuda
