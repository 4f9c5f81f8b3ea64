#include "ort/allocators.h"

#include <ortolan/device.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "base/leaf_mutex.h"
#include "base/memory.h"
#include "ort/key_values.h"
#include "ort/table.h"

namespace ortolan::ort {
namespace {

/// Aligned memory from the C library, with each block's size kept in the cache line before it; or a GPU's.
class Heap : public OrtAllocator, public std::enable_shared_from_this<Heap> {
 public:
  Heap(OrtMemoryInfo where, size_t limit)
      : OrtAllocator(), info_(std::move(where)), device_(device_of(info_)), limit_(limit) {
    version = kApiVersion;
    alloc = reserve = take;
    free = give_back;
    info = [](const OrtAllocator* self) { return &static_cast<const Heap*>(self)->info_; };
    get_stats = report;
  }

  /// Null for a program's own allocator.
  static Heap* of(OrtAllocator& allocator) {
    return allocator.free == give_back ? static_cast<Heap*>(&allocator) : nullptr;
  }

  /// Handles are plain pointers, so while there are any the heap keeps itself alive.
  void add_handle() {
    const std::scoped_lock lock(mutex_);
    if (handles_++ == 0) self_ = shared_from_this();
  }

  void drop_handle() {
    std::shared_ptr<Heap> last;
    const std::scoped_lock lock(mutex_);
    handles_ = std::max(handles_ - 1, 0);
    if (handles_ == 0) last = std::move(self_);
  }

 private:
  static void* take(OrtAllocator* self, size_t bytes) {
    Heap& heap = *static_cast<Heap*>(self);
    if (bytes == 0 || bytes > PTRDIFF_MAX) return nullptr;
    const size_t total = heap.in_use_ += bytes;
    void* memory = heap.limit_ != 0 && total > heap.limit_ ? nullptr
                   : heap.device_.is_cpu()                 ? from_host(bytes)
                                                           : heap.from_device(bytes);
    if (memory == nullptr) {
      heap.in_use_ -= bytes;
      return nullptr;
    }
    ++heap.count_;
    size_t peak = heap.peak_;
    while (peak < total && !heap.peak_.compare_exchange_weak(peak, total)) continue;
    return memory;
  }

  static void give_back(OrtAllocator* self, void* memory) {
    Heap& heap = *static_cast<Heap*>(self);
    if (memory != nullptr) heap.in_use_ -= heap.device_.is_cpu() ? free_on_host(memory) : heap.free_on_device(memory);
  }

  static void* from_host(size_t bytes) {
    void* block = nullptr;
    if (posix_memalign(&block, kAlignment, bytes + kAlignment) != 0) return nullptr;
    *static_cast<size_t*>(block) = bytes;
    return static_cast<std::byte*>(block) + kAlignment;
  }

  /// Returns its size.
  static size_t free_on_host(void* memory) {
    void* block = static_cast<std::byte*>(memory) - kAlignment;
    const size_t bytes = *static_cast<size_t*>(block);
    std::free(block);
    return bytes;
  }

  void* from_device(size_t bytes) noexcept try {
    Tensor block = uninitialized_on(device_, DataType::UInt8, {static_cast<int64_t>(bytes)});
    const std::scoped_lock lock(mutex_);
    device_blocks_.emplace(block.data(), block);
    return block.mutable_data();
  } catch (const std::exception&) {
    return nullptr;
  }

  size_t free_on_device(void* memory) {
    std::unique_lock lock(mutex_);
    const auto block = device_blocks_.extract(memory);
    lock.unlock();
    return block ? block.mapped().byte_count() : 0;
  }

  static OrtStatus* report(const OrtAllocator* self, OrtKeyValuePairs** stats) try {
    const Heap& heap = *static_cast<const Heap*>(self);
    *stats = new OrtKeyValuePairs({{"Limit", heap.limit_ == 0 ? "-1" : std::to_string(heap.limit_)},
                                   {"InUse", std::to_string(heap.in_use_)},
                                   {"TotalAllocated", std::to_string(heap.in_use_)},
                                   {"MaxInUse", std::to_string(heap.peak_)},
                                   {"NumAllocs", std::to_string(heap.count_)}});
    return nullptr;
  } catch (...) {
    return status_of_current_exception();
  }

  OrtMemoryInfo info_;
  Device device_;
  size_t limit_;
  std::atomic<size_t> in_use_ = 0;
  std::atomic<size_t> peak_ = 0;
  std::atomic<size_t> count_ = 0;
  LeafMutex mutex_;
  int handles_ = 0;
  std::shared_ptr<Heap> self_;
  std::map<const void*, Tensor> device_blocks_;
};

OrtKeyValuePairs* stats_of(const OrtAllocator& allocator) {
  constexpr uint32_t kFirstVersionWithStats = 23;
  if (allocator.version < kFirstVersionWithStats || allocator.get_stats == nullptr) return new OrtKeyValuePairs;
  OrtKeyValuePairs* stats = nullptr;
  throw_if_failed(allocator.get_stats(&allocator, &stats), ErrorKind::InvalidArgument);
  return stats;
}

OrtArenaCfg* new_arena_config(const char* const* keys, const size_t* values, size_t count) {
  constexpr std::array kTuningKeys{"arena_extend_strategy", "initial_chunk_size_bytes", "max_dead_bytes_per_chunk",
                                   "initial_growth_chunk_size_bytes", "max_power_of_two_extend_bytes"};
  OrtArenaCfg config;
  for (size_t index = 0; index < count; ++index) {
    const std::string_view key = &present(array_of(keys, count)[index]);
    require_argument(key == "max_mem" || std::ranges::count(kTuningKeys, key) > 0, "Invalid key found: {}", key);
    if (key == "max_mem") config.limit = array_of(values, count)[index];
  }
  return new OrtArenaCfg(config);
}

}  // namespace

OrtAllocator& default_allocator() {
  static const auto* const heap = new AllocatorPtr(make_allocator(cpu_memory()));
  return **heap;
}

AllocatorPtr make_allocator(const OrtMemoryInfo& info, size_t limit) {
  return std::make_shared<Heap>(info, limit);
}

OrtAllocator* new_handle(const AllocatorPtr& allocator) {
  if (Heap* heap = Heap::of(*allocator)) heap->add_handle();
  return allocator.get();
}

std::shared_ptr<void> try_to_allocate(OrtAllocator& allocator, size_t bytes) {
  void* memory = allocator.alloc(&allocator, std::max<size_t>(bytes, 1));
  if (memory == nullptr) return nullptr;
  Heap* heap = Heap::of(allocator);
  const AllocatorPtr kept = heap != nullptr ? heap->shared_from_this() : nullptr;
  return {memory, [&allocator, kept](void* block) { allocator.free(&allocator, block); }};
}

void* allocate_for_caller(OrtAllocator& allocator, size_t bytes) {
  if (bytes == 0) return nullptr;
  void* memory = allocator.alloc(&allocator, bytes);
  if (memory == nullptr)
    fail(ErrorKind::OutOfMemory, "Failed to allocate memory for requested buffer of size {}", bytes);
  return memory;
}

char* copy_for_caller(OrtAllocator& allocator, std::string_view string) {
  auto* copy = static_cast<char*>(allocate_for_caller(allocator, string.size() + 1));
  *std::ranges::copy(string, copy).out = '\0';
  return copy;
}

void add_allocator_slots(Table& api) {
  api.add("GetAllocatorWithDefaultOptions", [] { return &default_allocator(); });
  api.add_plain("ReleaseAllocator", [](OrtAllocator& allocator) {
    if (Heap* heap = Heap::of(allocator)) heap->drop_handle();
  });
  api.add("AllocatorAlloc",
          [](OrtAllocator& allocator, size_t bytes) { return allocate_for_caller(allocator, bytes); });
  api.add("AllocatorFree", [](OrtAllocator& allocator, void* memory) { allocator.free(&allocator, memory); });
  api.add("AllocatorGetInfo", [](const OrtAllocator& allocator) { return allocator.info(&allocator); });
  api.add("AllocatorGetStats", [](const OrtAllocator& allocator) { return stats_of(allocator); });

  api.add("CreateArenaCfg", [](size_t limit, int /*strategy*/, int /*first_chunk*/, int /*most_waste*/) {
    return new OrtArenaCfg{limit};
  });
  api.add("CreateArenaCfgV2", [](const char* const* keys, const size_t* values, size_t count) {
    return new_arena_config(keys, values, count);
  });
  api.add_release<OrtArenaCfg>("ReleaseArenaCfg");
}

}  // namespace ortolan::ort
