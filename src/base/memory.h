#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/function_ref.h"

namespace ortolan {

/// A cache line, which is also the widest vector.
inline constexpr int64_t kAlignment = 64;

using Memory = std::shared_ptr<std::byte>;

/// Aligned, uninitialised memory from the heap.
Memory allocate(size_t bytes);

/// The same for memory that is kept and read often. Large blocks get huge pages and go straight back to the system.
Memory allocate_pages(size_t bytes);

/// Zeros that take memory only where they are written.
Memory reserve_pages(size_t bytes);

using UserAllocator = std::function<std::shared_ptr<void>(size_t bytes)>;

/// As allocate(), from the allocator in a model's options.
Memory allocate_from(const UserAllocator& allocator, size_t bytes);

using Allocator = FunctionRef<Memory(size_t bytes)>;

/// For weights that are packed for just one run.
inline constexpr auto kOnHeap = [](size_t bytes) { return allocate(bytes); };

/// Packs a model's many weights into shared chunks. Any thread may allocate.
///
/// They start in small pages, which the system is left to merge later: in a virtual machine, a fresh huge page may
/// first have to come from the host, which makes a load several times longer.
class WeightArena {
 public:
  ~WeightArena();

  Memory allocate(size_t bytes);

 private:
  struct Chunk {
    Memory memory;
    size_t size;
    size_t used = 0;
  };

  std::mutex mutex_;
  size_t total_ = 0;
  std::vector<Chunk> chunks_;
};

/// Working memory for one task, taken from a stack that belongs to the thread and so stays in its caches.
class ScratchBytes {
 public:
  explicit ScratchBytes(size_t bytes);
  ~ScratchBytes();
  ScratchBytes(const ScratchBytes&) = delete;
  ScratchBytes& operator=(const ScratchBytes&) = delete;

 protected:
  std::byte* bytes() const { return data_; }

 private:
  std::byte*& top_;
  std::byte* data_;
  Memory overflow_;
};

template <class T>
class Scratch : ScratchBytes {
 public:
  explicit Scratch(int64_t count) : ScratchBytes(count * sizeof(T)) {}

  T* data() const { return reinterpret_cast<T*>(bytes()); }
};

}  // namespace ortolan
