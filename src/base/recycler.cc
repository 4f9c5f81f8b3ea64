#include "base/recycler.h"

#include <bit>

#include "base/integers.h"

namespace ortolan {

Memory Recycler::allocate(size_t bytes) {
  constexpr size_t kSmallest = 16 << 10;
  const auto from_heap = [](size_t count) { return ortolan::allocate(count); };
  return bytes < kSmallest ? from_heap(bytes) : allocate(bytes, from_heap);
}

Memory Recycler::allocate(size_t bytes, Allocator source) {
  // Sizes come in steps, so that a cache which grows with every token mostly fits the block that it had before.
  constexpr size_t kStepsPerDoubling = 8;
  bytes = round_up(static_cast<int64_t>(bytes),
                   static_cast<int64_t>(std::bit_floor(std::max(bytes, kStepsPerDoubling)) / kStepsPerDoubling));

  if (!shelf_) shelf_ = std::make_shared<Shelf>();
  std::unique_lock lock(shelf_->mutex);
  std::vector<Block>& blocks = shelf_->blocks;
  Block block{nullptr, bytes};
  if (const auto found = std::ranges::find(blocks, bytes, &Block::bytes); found != blocks.end()) {
    block = std::move(*found);
    blocks.erase(found);
  } else {
    block.memory = source(bytes);
    blocks.reserve(std::bit_ceil(blocks.size() + shelf_->lent + 1));
  }
  ++shelf_->lent;
  lock.unlock();

  return {block.memory.get(), [block, home = std::weak_ptr(shelf_)](std::byte*) mutable {
            const std::shared_ptr<Shelf> shelf = home.lock();
            if (!shelf) return;
            const std::scoped_lock guard(shelf->mutex);
            --shelf->lent;
            shelf->blocks.push_back(std::move(block));
          }};
}

void Recycler::clear() {
  if (!shelf_) return;
  const std::scoped_lock lock(shelf_->mutex);
  shelf_->blocks.clear();
}

}  // namespace ortolan
