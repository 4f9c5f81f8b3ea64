#include "kernels/map.h"

#include "base/memory.h"
#include "kernels/copy.h"

namespace ortolan {

void map(Threads threads, const Loops& loops, FunctionRef<void(std::byte* const*, int64_t)> kernel) {
  loops.for_each_patch(threads, 1, [&](const Patch& patch) {
    constexpr int64_t kWidestElement = 8;
    const int64_t count = patch.rows * patch.columns;
    const Scratch<std::byte> storage(std::ssize(patch.arrays) * count * kWidestElement);

    SmallVector<std::byte*> dense;
    for (const Lane& lane : patch.arrays) {
      const size_t index = dense.size();
      const bool is_dense = patch.is_dense(lane);
      dense.push_back(is_dense ? lane.data : storage.data() + index * count * kWidestElement);
      if (!is_dense && index > 0) {
        copy_lane(loops.type(index), {dense.back(), patch.columns, 1}, lane, patch.rows, patch.columns);
      }
    }
    kernel(dense.data(), count);
    if (dense[0] != patch.arrays[0].data) {
      copy_lane(loops.type(0), patch.arrays[0], {dense[0], patch.columns, 1}, patch.rows, patch.columns);
    }
  });
}

}  // namespace ortolan
