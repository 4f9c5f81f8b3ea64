#include "base/memory.h"

#include <sys/mman.h>

#include <cstdlib>

#include "base/fail.h"
#include "base/integers.h"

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
    Owner() { stack = {memory.get(), memory.get() + kScratchStackBytes}; }
    ~Owner() { stack = {}; }

    Memory memory = allocate(kScratchStackBytes);
  };
  thread_local const Owner owner;
  return stack;
}

}  // namespace

Memory allocate(size_t bytes) {
  // Aligning by hand keeps malloc's fast path, which aligned_alloc leaves.
  void* block = std::malloc(bytes + kAlignment);
  if (block == nullptr) out_of_memory(bytes);
  return {align(block, kAlignment), [block](std::byte*) { std::free(block); }};
}

Memory allocate_pages(size_t bytes) {
  if (bytes < kHugePage) return allocate(bytes);
  const size_t length = bytes + kHugePage;
  void* block = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) out_of_memory(bytes);
  std::byte* start = align(block, kHugePage);
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {start, [block, length](std::byte*) { munmap(block, length); }};
}

Memory WeightArena::allocate(size_t bytes) {
  constexpr size_t kChunkBytes = 32 * kHugePage;
  bytes = whole_lines(bytes);
  const std::scoped_lock lock(mutex_);
  total_ += bytes;
  const bool small_model = total_ < kHugePage;
  if (small_model || bytes > kChunkBytes / 4) return allocate_pages(bytes);
  if (!chunk_ || chunk_used_ + bytes > kChunkBytes) {
    chunk_ = allocate_pages(kChunkBytes);
    chunk_used_ = 0;
  }
  chunk_used_ += bytes;
  return {chunk_, chunk_.get() + chunk_used_ - bytes};
}

ScratchBytes::ScratchBytes(size_t bytes) : top_(scratch_stack().top), data_(top_) {
  if (bytes < scratch_stack().room()) {
    top_ += whole_lines(bytes);
  } else {
    overflow_ = allocate(bytes);
    data_ = overflow_.get();
  }
}

ScratchBytes::~ScratchBytes() {
  if (!overflow_) top_ = data_;
}

}  // namespace ortolan
