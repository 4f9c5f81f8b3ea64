#include "cuda/gpu.h"

#include <bit>

#include "base/fail.h"

namespace ortolan::cuda {
namespace {

void require_device(int index) {
  int count = 0;
  const CUresult status = driver().initialize.unchecked(0);
  if (status != CUDA_ERROR_NO_DEVICE) {
    driver().initialize.require_success(status);
    driver().count_devices(&count);
  }
  if (index < 0 || index >= count)
    fail(ErrorKind::Unsupported,
         "there is no CUDA device {}: the driver sees {}; check nvidia-smi and CUDA_VISIBLE_DEVICES", index, count);
}

}  // namespace

Gpu::InUse::~InUse() {
  CUcontext popped = nullptr;
  if (is_pushed_) driver_.pop_context.unchecked(&popped);
}

Gpu& Gpu::numbered(int index) {
  static std::mutex mutex;
  static auto& all = *new std::map<int, std::unique_ptr<Gpu>>;
  const std::scoped_lock lock(mutex);
  if (!all.contains(index)) all.emplace(index, std::unique_ptr<Gpu>(new Gpu(index)));
  return *all[index];
}

Gpu::Gpu(int index) {
  require_device(index);
  CUdevice device = 0;
  driver().get_device(&device, index);
  const auto attribute = [&](CUdevice_attribute name) {
    int value = 0;
    driver().get_attribute(&value, name, device);
    return value;
  };
  architecture_ = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  multiprocessors_ = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  most_shared_bytes_ = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  driver().retain_context(&context_, device);
  const InUse in_use(*this);
  driver().create_stream(&copying_stream_, CU_STREAM_NON_BLOCKING);
}

Memory Gpu::allocate(size_t bytes) const {
  const InUse in_use(*this);
  CUdeviceptr address = 0;
  with_context([&] { return text("cannot allocate {} bytes", bytes); },
               [&] { driver().allocate(&address, std::max<size_t>(bytes, 1)); });
  return {std::bit_cast<std::byte*>(address), [this](std::byte* memory) {
            const InUse again(*this);
            driver_.free.unchecked(address_of(memory));
          }};
}

Memory Gpu::allocate_pinned(size_t bytes) const {
  const InUse in_use(*this);
  void* block = nullptr;
  driver().allocate_pinned(&block, bytes);
  return {static_cast<std::byte*>(block), [this](std::byte* memory) {
            const InUse again(*this);
            driver_.free_pinned.unchecked(memory);
          }};
}

void Gpu::copy(void* to, const void* from, size_t bytes) const {
  if (bytes == 0) return;
  const InUse in_use(*this);
  driver().copy(address_of(to), address_of(from), bytes, copying_stream_);
  driver().wait(copying_stream_);
}

}  // namespace ortolan::cuda
