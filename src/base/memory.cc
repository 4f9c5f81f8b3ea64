#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "base/budget.h"
#include "base/fail.h"
#include "base/integers.h"
#include "base/sanitizer.h"

namespace ortolan {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

[[noreturn]] void out_of_memory(size_t bytes) {
  fail(ErrorKind::OutOfMemory, "cannot allocate {} bytes", bytes);
}

std::byte* align(void* pointer, size_t alignment) {
  const size_t excess = reinterpret_cast<uintptr_t>(pointer) % alignment;
  return static_cast<std::byte*>(pointer) + (alignment - excess) % alignment;
}

size_t whole_lines(size_t bytes) {
  return round_up(static_cast<int64_t>(bytes), kAlignment);
}

void release_whole_pages(std::byte* start, size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  std::byte* first = align(start, page);
  if (first + page > start + bytes) return;
  const size_t length = (start + bytes - first) / page * page;
  madvise(first, length, MADV_NOHUGEPAGE);  // Or merging pages would fill the hole again.
  madvise(first, length, MADV_DONTNEED);
}

Memory map_pages(size_t bytes) {
  Reservation share(bytes);
  const size_t length = bytes + kHugePage;
  void* block = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) out_of_memory(bytes);
  return {align(block, kHugePage), [block, length, share = std::move(share)](std::byte*) { munmap(block, length); }};
}

void ask_for_huge_pages(std::byte* start, size_t bytes) {
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

/// One call is much quicker than a fault for each page. If it fails, the faults come as usual.
void populate(std::byte* start, size_t bytes) {
  constexpr int kPopulateWrite = 23;  // Older C libraries have no name for it.
  const size_t excess = reinterpret_cast<uintptr_t>(start) % sysconf(_SC_PAGESIZE);
  madvise(start - excess, bytes + excess, kPopulateWrite);
}

// Pages that are never touched cost nothing, so the stack can be roomy.
constexpr size_t kScratchStackBytes = size_t{4} << 20;

struct ScratchStack {
  std::byte* top = nullptr;
  std::byte* end = nullptr;

  size_t room() const { return end - top; }
};

// The stack itself is never destroyed: a model that runs in a later destructor finds it full, and uses the heap.
ScratchStack& scratch_stack() {
  thread_local constinit ScratchStack stack;
  struct Owner {
    Owner() { stack = {align(memory.get(), kAlignment), memory.get() + kScratchStackBytes - kAlignment}; }
    ~Owner() { stack = {}; }

    // No run's budget pays for it.
    std::unique_ptr<std::byte[]> memory = std::make_unique_for_overwrite<std::byte[]>(kScratchStackBytes);
  };
  thread_local const Owner owner;
  return stack;
}

}  // namespace

Memory allocate(size_t bytes) {
  constexpr size_t kBookkeeping = 256;  // So that a run cannot pass its limit by keeping many tiny tensors.
  Reservation share(std::max(bytes, kBookkeeping));
  // Aligning by hand keeps malloc's fast path, which aligned_alloc leaves.
  auto* block = static_cast<std::byte*>(std::malloc(bytes + kAlignment));
  if (block == nullptr) out_of_memory(bytes);
  std::byte* start = align(block, kAlignment);
  forbid_access({block, start});
  forbid_access({start + bytes, block + bytes + kAlignment});
  return {start, [block, share = std::move(share)](std::byte*) { std::free(block); }};
}

Memory allocate_pages(size_t bytes) {
  if (bytes < kHugePage) return allocate(bytes);
  Memory memory = map_pages(bytes);
  ask_for_huge_pages(memory.get(), bytes);
  return memory;
}

Memory reserve_pages(size_t bytes) {
  if (bytes == 0) return nullptr;
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (block == MAP_FAILED) out_of_memory(bytes);
  madvise(block, bytes, MADV_NOHUGEPAGE);
  return {static_cast<std::byte*>(block), [bytes](std::byte* start) { munmap(start, bytes); }};
}

Memory allocate_from(const UserAllocator& allocator, size_t bytes) {
  const std::shared_ptr<void> block = allocator(bytes + kAlignment);
  if (!block) fail(ErrorKind::OutOfMemory, "the model's allocator did not give {} bytes", bytes + kAlignment);
  return {block, align(block.get(), kAlignment)};
}

WeightArena::~WeightArena() {
  for (const Chunk& chunk : chunks_) ask_for_huge_pages(chunk.memory.get(), chunk.used);
}

Memory WeightArena::allocate(size_t bytes) {
  constexpr size_t kLargestChunkBytes = 32 * kHugePage;
  constexpr size_t kSmallModelBytes = 256 << 10;
  bytes = whole_lines(bytes);
  std::unique_lock lock(mutex_);
  total_ += bytes;
  if (total_ < kSmallModelBytes || kGuardBytes > 0) return ortolan::allocate(bytes);
  if (chunks_.empty() || chunks_.back().used + bytes > chunks_.back().size) {
    const size_t size = std::max(bytes, std::clamp(2 * total_, kHugePage, kLargestChunkBytes));
    chunks_.push_back({map_pages(size), size});
  }
  Memory chunk = chunks_.back().memory;
  std::byte* start = chunk.get() + std::exchange(chunks_.back().used, chunks_.back().used + bytes);
  lock.unlock();

  populate(start, bytes);
  // Another model may share a few of these weights, and must not keep the whole chunk in memory for that.
  return {start, [chunk = std::move(chunk), bytes](std::byte* own) mutable {
            if (chunk.use_count() > 1) release_whole_pages(own, bytes);
            chunk = nullptr;
          }};
}

ScratchBytes::ScratchBytes(size_t bytes) : top_(scratch_stack().top), data_(top_) {
  if (kGuardBytes == 0 && bytes + kAlignment < scratch_stack().room()) {
    top_ += whole_lines(bytes);
  } else {
    overflow_ = allocate(whole_lines(bytes));
    data_ = overflow_.get();
  }
}

ScratchBytes::~ScratchBytes() {
  if (!overflow_) top_ = data_;
}

}  // namespace ortolan
