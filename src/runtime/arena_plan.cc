#include "runtime/arena_plan.h"

#include <algorithm>
#include <queue>
#include <vector>

#include "base/fail.h"
#include "base/integers.h"
#include "base/memory.h"

namespace ortolan {
namespace {

/// The gaps below the top of the arena, in order of address.
class FreeList {
 public:
  size_t top() const { return top_; }

  /// From the tightest gap that fits, else from the top.
  size_t take(size_t bytes) {
    auto best = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      if (gap->size() >= bytes && (best == gaps_.end() || gap->size() < best->size())) best = gap;
    }
    if (best == gaps_.end()) {
      if (gaps_.empty() || gaps_.back().end != top_) gaps_.push_back({top_, top_});
      best = gaps_.end() - 1;
      top_ = best->end = best->begin + bytes;
    }
    const size_t offset = best->begin;
    best->begin += bytes;
    if (best->size() == 0) gaps_.erase(best);
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    auto gap = gaps_.insert(std::ranges::lower_bound(gaps_, offset, {}, &Gap::begin), {offset, offset + bytes});
    if (gap + 1 != gaps_.end() && gap->end == gap[1].begin) {
      gap->end = gap[1].end;
      gaps_.erase(gap + 1);
    }
    if (gap != gaps_.begin() && gap[-1].end == gap->begin) {
      gap[-1].end = gap->end;
      gaps_.erase(gap);
    }
  }

 private:
  struct Gap {
    size_t size() const { return end - begin; }

    size_t begin;
    size_t end;
  };

  std::vector<Gap> gaps_;
  size_t top_ = 0;
};

}  // namespace

size_t plan_arena(std::span<Lifetime> buffers, size_t gap) {
  const auto padded_size = [=](const Lifetime& buffer) {
    return round_up(static_cast<int64_t>(buffer.bytes + gap), kAlignment);
  };
  const auto ends_later = [](const Lifetime* a, const Lifetime* b) { return a->last > b->last; };
  std::priority_queue<const Lifetime*, std::vector<const Lifetime*>, decltype(ends_later)> alive;
  FreeList free;
  for (Lifetime& buffer : buffers) {
    if (buffer.bytes == 0) continue;
    for (; !alive.empty() && alive.top()->last < buffer.first; alive.pop()) {
      free.give_back(alive.top()->offset, padded_size(*alive.top()));
    }
    buffer.offset = free.take(padded_size(buffer));
    alive.push(&buffer);
    constexpr size_t kFarFromOverflow = size_t{1} << 60;
    if (free.top() > kFarFromOverflow) fail(ErrorKind::OutOfMemory, "the tensors are too large for any memory");
  }
  return free.top();
}

}  // namespace ortolan
