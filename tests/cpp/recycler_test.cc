#include "base/recycler.h"

#include "support.h"

namespace ortolan {
namespace {

TEST(Recycler, GivesABlockAgainOnlyOnceItIsFree) {
  Recycler recycler;
  Memory first = recycler.allocate(100'000);
  const std::byte* address = first.get();
  const Memory second = recycler.allocate(100'000);
  EXPECT_NE(second.get(), address);
  first = nullptr;
  const Memory unrelated = allocate(100'000);  // It would take the block if the heap had it back.
  EXPECT_NE(recycler.allocate(200'000).get(), address);
  EXPECT_EQ(recycler.allocate(100'256).get(), address);
}

TEST(Recycler, ItsBlocksOutliveIt) {
  constexpr size_t kBytes = 1 << 20;
  const Memory memory = Recycler().allocate(kBytes);
  std::memset(memory.get(), 7, kBytes);
  EXPECT_EQ(memory.get()[kBytes - 1], std::byte{7});
}

}  // namespace
}  // namespace ortolan
