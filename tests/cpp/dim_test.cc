#include "base/dim.h"

#include "base/integers.h"
#include "support.h"

namespace ortolan {
namespace {

TEST(Dim, EqualExpressionsCompareEqual) {
  const Dim batch = Dim::symbol(0);
  const Dim length = Dim::symbol(1);
  EXPECT_TRUE(batch * (length + 2) == length * batch + batch + batch);
  EXPECT_TRUE(floor_div(batch * length * 384, length * batch * 32) == 12);
  EXPECT_TRUE(broadcast(broadcast(batch, length), batch) == broadcast(length, batch));
  EXPECT_TRUE(min(length, INT64_MAX) == length);
  EXPECT_TRUE(value_or(batch, broadcast(batch, length)) == batch);
  EXPECT_FALSE(batch == length);
}

TEST(Dim, UnknownEqualsNothing) {
  const Dim unknown = Dim::unknown();
  EXPECT_FALSE(unknown == Dim::unknown());
  EXPECT_TRUE((unknown - Dim::unknown()).is_unknown());
  EXPECT_TRUE(may_equal(unknown, 3));
}

TEST(Dim, OverflowIsAnError) {
  EXPECT_THROW(Dim(INT64_MAX) + 1, Error);
  EXPECT_THROW(Dim(INT64_MAX) * 2, Error);
}

TEST(Dim, ExpressionsCannotGrowWithoutBound) {
  Dim size = Dim::symbol(0);
  for (int step = 1; step < 1000; ++step) size = floor_div(size + Dim::symbol(step), 2);
  EXPECT_TRUE(size.is_unknown());
}

TEST(Dim, SimplifyingKeepsTheValue) {
  for (int seed = 0; seed < 2000; ++seed) {
    Random random(seed);
    const Shape sizes{random.between(0, 9), random.between(0, 9)};
    std::vector<std::pair<Dim, int64_t>> pool{{Dim::symbol(0), sizes[0]}, {Dim::symbol(1), sizes[1]}, {-2, -2}, {3, 3}};
    for (int step = 0; step < 5; ++step) {
      const auto [a, x] = pool[random.between(0, std::ssize(pool) - 1)];
      const auto [b, y] = pool[random.between(0, std::ssize(pool) - 1)];
      const std::vector<std::pair<Dim, int64_t>> results{{a + b, x + y},
                                                         {a - b, x - y},
                                                         {a * b, x * y},
                                                         {min(a, b), std::min(x, y)},
                                                         {max(a, b), std::max(x, y)},
                                                         {floor_div(a, 3), floor_div(x, 3)},
                                                         {ceil_div(a, 2), ceil_div(x, 2)},
                                                         {value_or(a, b), x == 0 ? y : x}};
      const auto& [dim, value] = pool.emplace_back(results[random.between(0, std::ssize(results) - 1)]);
      if (dim.is_unknown()) break;
      ASSERT_EQ(dim.evaluate([&](int symbol) { return sizes[symbol]; }), value) << to_string(dim);
      ASSERT_TRUE(value >= 0 || !dim.is_non_negative()) << to_string(dim);
    }
  }
}

}  // namespace
}  // namespace ortolan
