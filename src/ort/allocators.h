#pragma once

#include <memory>
#include <string_view>

#include "ort/memory_info.h"

/// Of an arena's settings, only the limit means anything to an allocator that is built on malloc.
struct OrtArenaCfg {
  size_t limit = 0;  // 0 is none.
};

namespace ortolan::ort {

using AllocatorPtr = std::shared_ptr<OrtAllocator>;

OrtAllocator& default_allocator();

/// One that keeps statistics of its own, and refuses to have more than `limit` bytes out at once, unless that is 0.
AllocatorPtr make_allocator(const OrtMemoryInfo& info, size_t limit = 0);

/// For a program to give to ReleaseAllocator.
OrtAllocator* new_handle(const AllocatorPtr& allocator);

/// Null if the allocator has no more.
std::shared_ptr<void> try_to_allocate(OrtAllocator& allocator, size_t bytes);

/// For a program to free. Null if `bytes` is 0.
void* allocate_for_caller(OrtAllocator& allocator, size_t bytes);
char* copy_for_caller(OrtAllocator& allocator, std::string_view string);

/// `convert(item)` for each item, in an array for a program to free.
template <class Range, class Convert>
auto array_for_caller(OrtAllocator& allocator, const Range& items, Convert convert) {
  using Item = decltype(convert(*std::begin(items)));
  auto* const array = static_cast<Item*>(allocate_for_caller(allocator, std::size(items) * sizeof(Item)));
  Item* next = array;
  for (const auto& item : items) *next++ = convert(item);
  return array;
}

}  // namespace ortolan::ort
