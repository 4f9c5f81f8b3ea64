#include "kernels/copy.h"
#include "runtime/arena_plan.h"
#include "support.h"

namespace ortolan {
namespace {

Shape random_shape(Random& random) {
  Shape shape(random.between(0, 4));
  for (int64_t& size : shape) size = random.one_of({1, 2, 3, 4, 6, 17, shape.size() > 2 ? 5 : 150});
  return shape;
}

TEST(Copy, MovesEveryElementBetweenAnyTwoOrders) {
  for (int seed = 0; seed < 400; ++seed) {
    Random random(seed);
    const Shape shape = random_shape(random);
    const Array from(random, shape, random.order(shape.size()));
    const Array to(random, shape, random.order(shape.size()));
    Copy(to.view(), from.view())(Threads(2));
    for (int64_t i = 0; i < element_count(shape); ++i)
      ASSERT_EQ(to.at(index_in(shape, i)), from.at(index_in(shape, i))) << seed;
  }
}

TEST(Copy, TransposesBytes) {
  for (int seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const Shape shape{random.between(1, 40), random.between(1, 90)};
    std::vector<std::byte> from(element_count(shape));
    for (std::byte& level : from) level = static_cast<std::byte>(random.between(0, 255));
    std::vector<std::byte> to(from.size());
    const View source{from.data(), DataType::UInt8, shape, {1, shape[0]}};
    const View target{to.data(), DataType::UInt8, shape, {shape[1], 1}};
    Copy(target, source)(Threads(1));
    for (int64_t i = 0; i < std::ssize(to); ++i) ASSERT_EQ(to[i], from[i % shape[1] * shape[0] + i / shape[1]]) << seed;
  }
}

TEST(ReshapeStrides, ReadTheSameElementsInTheSameOrder) {
  int views = 0;
  for (int seed = 0; seed < 2000; ++seed) {
    Random random(seed);
    const Shape shape = random_shape(random);
    const Axes order = random.order(shape.size());
    const View view{nullptr, DataType::Float32, shape, dense_strides(shape, order)};
    Shape target{element_count(shape)};
    for (const int64_t factor : {random.between(1, 4), random.between(1, 6)}) {
      if (target[0] % factor == 0) {
        target[0] /= factor;
        target.insert(1, factor);
      }
    }
    const std::optional<Strides> strides = reshape_strides(view, target);
    ASSERT_TRUE(strides || order != row_major_order(shape.size())) << seed;
    if (!strides) continue;
    ++views;
    for (int64_t i = 0; i < element_count(shape); ++i) {
      ASSERT_EQ(offset_of(i, target, *strides, target.size()), offset_of(i, shape, view.strides, shape.size())) << seed;
    }
  }
  EXPECT_GT(views, 1000);
}

TEST(ArenaPlan, BuffersAliveTogetherNeverOverlap) {
  for (int seed = 0; seed < 100; ++seed) {
    Random random(seed);
    std::vector<Lifetime> buffers;
    for (size_t time = 0; time < 60; time += random.between(0, 2)) {
      buffers.push_back({static_cast<size_t>(random.between(1, 5000)), time, time + random.between(0, 9)});
    }
    const size_t size = plan_arena(buffers);
    for (const Lifetime& a : buffers) {
      ASSERT_LE(a.offset + a.bytes, size);
      for (const Lifetime& b : buffers) {
        const bool meet = &a != &b && a.first <= b.last && b.first <= a.last;
        ASSERT_FALSE(meet && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes) << seed;
      }
    }
  }
}

TEST(ArenaPlan, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> buffers;
  for (size_t time = 0; time < 50; ++time) buffers.push_back({1024, time, time + 1});
  EXPECT_EQ(plan_arena(buffers), 2048);
}

}  // namespace
}  // namespace ortolan
