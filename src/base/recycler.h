// Large results come from blocks that earlier results have left. The system would fault in each page anew, which takes
// a language model longer than the rest of a token.
#pragma once

#include <vector>

#include "base/leaf_mutex.h"
#include "base/memory.h"

namespace ortolan {

/// One thread at a time may use it, but any thread may free what it gave, even after it is gone.
class Recycler {
 public:
  Memory allocate(size_t bytes);

  /// For memory that is slow to get at any size. All blocks must come from the same source.
  Memory allocate(size_t bytes, Allocator source);

  /// Frees the blocks that are waiting. After a run, those are the ones that it had no use for.
  void clear();

 private:
  struct Block {
    Memory memory;
    size_t bytes;
  };

  struct Shelf {
    LeafMutex mutex;
    std::vector<Block> blocks;
    size_t lent = 0;  // There is room for these too, so that giving one back cannot fail.
  };

  std::shared_ptr<Shelf> shelf_;
};

}  // namespace ortolan
