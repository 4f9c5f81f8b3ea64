#pragma once

#include <cstddef>
#include <span>

namespace ortolan {

/// Memory that is in use from one node to another, both included.
struct Lifetime {
  size_t bytes;
  size_t first;
  size_t last;
  size_t offset = 0;
};

/// Gives offsets to buffers, which are sorted by `first`, so that those alive together do not overlap. Returns the
/// bytes needed in all.
size_t plan_arena(std::span<Lifetime> buffers);

}  // namespace ortolan
