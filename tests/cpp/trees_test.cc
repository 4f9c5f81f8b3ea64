#include "kernels/tree_scores.h"
#include "ops/ml/forest.h"
#include "support.h"

namespace ortolan {
namespace {

using TreeTest = Forest::Test;

/// Forests with every kind of test, whose thresholds come from the same few values as their rows, so that ties are
/// common.
class ForestMaker {
 public:
  explicit ForestMaker(Random& random)
      : random_(random),
        features_(random.one_of({1, 3, 20})),
        spread_(random.one_of({3, 40, 2000})),
        last_test_(random.one_of({0, 3, 6})),
        votes_per_leaf_(random.one_of({0, 1, 5})),
        has_joins_(random.between(0, 5) == 0) {
    forest_.target_count = random.one_of({1, 3, 40});
    forest_.total = random.coin() ? TreeTotal::Sum : static_cast<TreeTotal>(random.between(0, 3));
    for (int64_t tree = random.one_of({1, 7, 30}); tree > 0; --tree) {
      own_target_ = random.between(0, forest_.target_count - 1);
      forest_.roots.push_back(grow(random.one_of({1, 2, 16, 17, 63, 256, 257, 700})));
    }
  }

  const Forest& forest() const { return forest_; }
  int64_t features() const { return features_; }

  double value() {
    constexpr std::array kOdd{-0.0, 0.0, HUGE_VAL, -HUGE_VAL, double{NAN}, 0x1p-149};
    if (random_.between(0, 9) == 0) return kOdd[random_.between(0, std::ssize(kOdd) - 1)];
    return static_cast<double>(random_.between(-spread_, spread_)) / 2;
  }

 private:
  int32_t add(const Forest::Node& node) {
    forest_.nodes.push_back(node);
    return static_cast<int32_t>(forest_.nodes.size()) - 1;
  }

  /// Weights are quarters, so sums are exact in any order.
  int32_t add_leaf() {
    const auto first = static_cast<int32_t>(forest_.votes.size());
    const auto count = static_cast<int32_t>(votes_per_leaf_ == 0 ? 1 : random_.between(0, votes_per_leaf_));
    for (int32_t vote = 0; vote < count; ++vote) {
      const int64_t target = votes_per_leaf_ == 0 ? own_target_ : random_.between(0, forest_.target_count - 1);
      forest_.votes.push_back({target, static_cast<double>(random_.between(-9999, 9999)) / 4});
    }
    return add({.first_entry = first, .entry_count = count});
  }

  int32_t copy_of(int32_t index) {
    Forest::Node node = forest_.nodes[index];
    if (node.test == TreeTest::Leaf) return add(node);
    node.if_passed = copy_of(node.if_passed);
    node.if_failed = copy_of(node.if_failed);
    return add(node);
  }

  int32_t grow(int64_t leaves) {
    if (leaves == 1) {
      const bool joins = has_joins_ && !forest_.nodes.empty() && random_.between(0, 30) == 0;
      return joins ? static_cast<int32_t>(random_.between(0, std::ssize(forest_.nodes) - 1)) : add_leaf();
    }
    const int64_t passing = random_.between(1, leaves - 1);
    Forest::Node node{static_cast<TreeTest>(random_.between(0, last_test_)),
                      random_.coin(),
                      static_cast<int32_t>(random_.between(0, features_ - 1)),
                      value(),
                      grow(passing),
                      grow(leaves - passing)};
    if (node.test == TreeTest::Member) {
      node.first_entry = static_cast<int32_t>(forest_.members.size());
      node.entry_count = static_cast<int32_t>(random_.between(0, 12));
      for (int32_t member = 0; member < node.entry_count; ++member) forest_.members.push_back(value());
    }
    // A set as converters spell it, or a near miss with another subtree.
    while (node.test == TreeTest::Equal && passing < 5 && !has_joins_ && random_.coin()) {
      node.if_failed = add(node);
      node.threshold = value();
      node.missing_passes = random_.coin();
      node.if_passed = random_.coin() ? copy_of(node.if_passed) : random_.coin() ? node.if_passed : grow(passing);
    }
    return add(node);
  }

  Random& random_;
  int64_t features_;
  int64_t spread_;
  int64_t last_test_;
  int64_t votes_per_leaf_;  // With 0, each tree has a target of its own.
  bool has_joins_;
  int64_t own_target_ = 0;
  Forest forest_;
};

bool passes_plainly(const Forest& forest, const Forest::Node& node, double value) {
  if (std::isnan(value)) return node.missing_passes || node.test == TreeTest::Unequal;
  if (node.test == TreeTest::AtMost) return value <= node.threshold;
  if (node.test == TreeTest::Below) return value < node.threshold;
  if (node.test == TreeTest::AtLeast) return value >= node.threshold;
  if (node.test == TreeTest::Above) return value > node.threshold;
  if (node.test == TreeTest::Unequal) return value != node.threshold;
  return std::ranges::count(forest.members_of(node), value) > 0;
}

template <class T>
std::vector<T> score_plainly(const Forest& forest, const T* row) {
  std::vector<std::optional<double>> totals(forest.target_count);
  for (const int64_t root : forest.roots) {
    const Forest::Node* node = &forest.nodes[root];
    while (node->test != TreeTest::Leaf)
      node = &forest.nodes[passes_plainly(forest, *node, row[node->feature]) ? node->if_passed : node->if_failed];
    for (const auto [target, weight] : forest.votes_of(*node)) {
      std::optional<double>& total = totals[target];
      total = forest.total == TreeTotal::Min   ? std::min(total.value_or(weight), weight)
              : forest.total == TreeTotal::Max ? std::max(total.value_or(weight), weight)
                                               : total.value_or(0) + weight;
    }
  }
  std::vector<T> scores;
  const auto divisor = static_cast<T>(forest.total == TreeTotal::Average ? forest.roots.size() : 1);
  for (const auto& total : totals) scores.push_back(static_cast<T>(total.value_or(0)) / divisor);
  return scores;
}

template <class T>
void check_random_forests() {
  for (int seed = 0; seed < 150; ++seed) {
    Random random(seed);
    ForestMaker maker(random);
    const Forest& forest = maker.forest();
    const TreeScorer<T> scorer(compile_forest<T>(forest));
    const int64_t rows = random.one_of({1, 2, 9, 33, 100, 200, 256, 600});
    std::vector<T> x(rows * maker.features());
    for (T& value : x) value = static_cast<T>(maker.value());
    std::vector<T> expected;
    for (int64_t row = 0; row < rows; ++row)
      std::ranges::copy(score_plainly(forest, &x[row * maker.features()]), std::back_inserter(expected));
    std::vector<T> scores(expected.size(), -1);
    scorer.score(Threads(1 + seed % 3), x.data(), rows, maker.features(), scores.data());
    ASSERT_EQ(scores, expected) << "seed " << seed;
  }
}

TEST(Trees, FloatsScoreAsAPlainWalkDoes) {
  check_random_forests<float>();
}

TEST(Trees, DoublesScoreAsAPlainWalkDoes) {
  check_random_forests<double>();
}

TEST(Trees, ARowHasTheSameBitsAloneAndAmongOthers) {
  constexpr int64_t kRows = 300;
  for (int seed = 0; seed < 12; ++seed) {
    Random random(seed);
    ForestMaker maker(random);
    Forest forest = maker.forest();
    for (Forest::Vote& vote : forest.votes) vote.weight /= 7;
    // Enough trees for threads to share a single row.
    for (size_t tree = 0; forest.roots.size() < 1500 && seed < 2; ++tree) forest.roots.push_back(forest.roots[tree]);
    const TreeScorer<float> scorer(compile_forest<float>(forest));
    std::vector<float> x(kRows * maker.features());
    for (float& value : x) value = static_cast<float>(maker.value());
    std::vector<float> together(kRows * forest.target_count);
    std::vector<float> alone(together.size());
    scorer.score(Threads(1), x.data(), kRows, maker.features(), together.data());
    for (int64_t row = 0; row < kRows; ++row)
      scorer.score(Threads(3), &x[row * maker.features()], 1, maker.features(), &alone[row * forest.target_count]);
    ASSERT_TRUE(same_bits(alone, together)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace ortolan
