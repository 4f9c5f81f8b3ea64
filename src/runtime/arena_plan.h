#pragma once

#include <cstddef>
#include <span>

#include "base/sanitizer.h"

namespace ortolan {

/// Memory that is in use from one node to another, both included.
struct Lifetime {
  size_t bytes;
  size_t first;
  size_t last;
  size_t offset = 0;
};

/// Gives offsets to buffers, which are sorted by `first`, so that those alive together do not overlap. At least
/// `gap` bytes follow each. Returns the bytes needed in all.
size_t plan_arena(std::span<Lifetime> buffers, size_t gap = 0);

/// Has the address sanitizer report any access to an arena outside the buffers that are alive.
class ArenaGuard {
 public:
  ArenaGuard(std::byte* arena, size_t bytes, std::span<const Lifetime> buffers)
      : arena_(arena, bytes), buffers_(buffers) {}
  ~ArenaGuard() { allow_access(arena_); }
  ArenaGuard(const ArenaGuard&) = delete;
  ArenaGuard& operator=(const ArenaGuard&) = delete;

  void admit_only_live_buffers(size_t time) const {
    if (kGuardBytes == 0) return;
    forbid_access(arena_);
    for (const Lifetime& buffer : buffers_) {
      if (buffer.first <= time && time <= buffer.last) allow_access(arena_.subspan(buffer.offset, buffer.bytes));
    }
  }

 private:
  std::span<std::byte> arena_;
  std::span<const Lifetime> buffers_;
};

}  // namespace ortolan
