#include "ops/ml/forest.h"

#include <cmath>

#include "graph/binder.h"

namespace ortolan {
namespace {

using Test = Forest::Test;

/// Throws if an index is out of range or a path goes round in a circle.
void check_forest(const Forest& forest) {
  const int64_t count = std::ssize(forest.nodes);
  const auto check = [](bool is_sound, std::string_view what) {
    if (!is_sound) fail(ErrorKind::InvalidModel, "its trees have {}", what);
  };
  check(count < INT32_MAX && forest.target_count > 0 && forest.target_count <= INT32_MAX,
        "no targets, or too many nodes");
  for (const int64_t root : forest.roots) check(root >= 0 && root < count, "a root that is no node");
  std::vector<int> parents(count);
  for (const Forest::Node& node : forest.nodes) {
    for (const Forest::Vote& vote : node.votes)
      check(vote.target >= 0 && vote.target < forest.target_count, "a leaf for a target that there is not");
    if (node.test == Test::Leaf) continue;
    check(node.feature >= 0 && node.feature < INT32_MAX, "a feature number out of range");
    for (const int64_t child : {node.if_passed, node.if_failed}) {
      check(child >= 0 && child < count, "a branch to a node that there is not");
      ++parents[child];
    }
  }
  std::vector<int64_t> reached;
  for (int64_t index = 0; index < count; ++index) {
    if (parents[index] == 0) reached.push_back(index);
  }
  for (size_t next = 0; next < reached.size(); ++next) {
    const Forest::Node& node = forest.nodes[reached[next]];
    for (const int64_t child : {node.if_passed, node.if_failed}) {
      if (node.test != Test::Leaf && --parents[child] == 0) reached.push_back(child);
    }
  }
  check(std::ssize(reached) == count, "a path that goes round in a circle");
}

template <class T>
class ForestWalk final : public Operator {
 public:
  explicit ForestWalk(const Forest& forest)
      : roots_(forest.roots.begin(), forest.roots.end()), target_count_(forest.target_count), total_(forest.total) {
    for (const Forest::Node& node : forest.nodes) add_node(node);
    spans_.push_back({static_cast<int64_t>(votes_.size()), static_cast<int64_t>(members_.size())});
  }

  void infer_shapes(Inference& node) const override {
    const Dims& shape = node.shape(0);
    require(shape.size() == 2 && may_reach(shape[1], feature_count_), "the input must be rows of at least {} features",
            feature_count_);
    node.set_shape({shape[0], target_count_});
  }

  void bind(Binder& binder) const override {
    binder.add_step([this, &x = binder.dense_input(0), &out = binder.dense_output()](Threads threads) {
      constexpr int64_t kBlock = 256;  // Rows that go through one tree while it is in cache.
      threads.for_ranges(x.shape[0], 30.0 * static_cast<double>(roots_.size()), [&](int64_t first, int64_t last) {
        for (int64_t row = first; row < last; row += kBlock) {
          score(x.as<T>() + row * x.shape[1], x.shape[1], std::min(kBlock, last - row),
                out.as<T>() + row * target_count_);
        }
      });
    });
  }

 private:
  /// A leaf leads to itself, so that walks of different depths can go in step.
  struct Branch {
    T threshold;
    int32_t feature;
    std::array<int32_t, 2> next;  // If the test fails, and if it passes.
    Test test;
    bool missing_passes;
  };

  /// Where a node's entries start; they end where the next node's do.
  struct Starts {
    int64_t vote;
    int64_t member;
  };

  static constexpr int kWalksAtOnce = 8;

  void add_node(const Forest::Node& node) {
    const auto self = static_cast<int32_t>(branches_.size());
    spans_.push_back({static_cast<int64_t>(votes_.size()), static_cast<int64_t>(members_.size())});
    for (const auto& [target, weight] : node.votes)
      votes_.emplace_back(static_cast<int32_t>(target), static_cast<T>(weight));
    members_.insert(members_.end(), node.members.begin(), node.members.end());
    if (node.test == Test::Leaf) return branches_.push_back({0, 0, {self, self}, Test::AtMost, false});

    Branch branch{static_cast<T>(node.threshold),
                  static_cast<int32_t>(node.feature),
                  {static_cast<int32_t>(node.if_failed), static_cast<int32_t>(node.if_passed)},
                  node.test,
                  node.missing_passes};
    // "Below" is "at most the number just before", which keeps such trees on the quick path.
    if (branch.test == Test::Below && branch.threshold > -std::numeric_limits<T>::infinity()) {
      branch.threshold = std::nextafter(branch.threshold, -std::numeric_limits<T>::infinity());
      branch.test = Test::AtMost;
    }
    all_test_at_most_ &= branch.test == Test::AtMost;
    feature_count_ = std::max(feature_count_, node.feature + 1);
    branches_.push_back(branch);
  }

  bool passes(int32_t index, T value) const {
    const Branch& branch = branches_[index];
    if (std::isnan(value)) return branch.missing_passes || branch.test == Test::Unequal;
    switch (branch.test) {
      case Test::AtMost:
        return value <= branch.threshold;
      case Test::Below:
        return value < branch.threshold;
      case Test::AtLeast:
        return value >= branch.threshold;
      case Test::Above:
        return value > branch.threshold;
      case Test::Member:
        return std::count(members_.begin() + spans_[index].member, members_.begin() + spans_[index + 1].member, value) >
               0;
      default:
        return (value == branch.threshold) == (branch.test == Test::Equal);
    }
  }

  /// Several walks go side by side, without branches if `IsSimple`, so that their loads overlap.
  template <bool IsSimple>
  void walk(std::array<int32_t, kWalksAtOnce>& places, const std::array<const T*, kWalksAtOnce>& rows) const {
    for (int32_t moved = 1; moved != 0;) {
      moved = 0;
      for (int i = 0; i < kWalksAtOnce; ++i) {
        const Branch& branch = branches_[places[i]];
        const T value = rows[i][branch.feature];
        const int32_t next = branch.next[IsSimple ? value <= branch.threshold : passes(places[i], value)];
        moved |= next ^ std::exchange(places[i], next);
      }
    }
  }

  void score(const T* x, int64_t features, int64_t rows, T* out) const {
    const bool takes_extreme = total_ == Forest::Total::Min || total_ == Forest::Total::Max;
    const bool is_simple =
        all_test_at_most_ && std::none_of(x, x + rows * features, [](T value) { return std::isnan(value); });
    const std::span<T> scores(out, rows * target_count_);
    std::ranges::fill(scores, takes_extreme ? std::numeric_limits<T>::quiet_NaN() : 0);

    // Walks are taken tree by tree, and within a tree row by row, so every sum goes in the order of the trees.
    std::array<int32_t, kWalksAtOnce> places{};
    std::array<const T*, kWalksAtOnce> own_features{};
    std::array<T*, kWalksAtOnce> own_scores{};
    for (int64_t tree = 0, row = 0; tree < std::ssize(roots_);) {
      int count = 0;
      for (int i = 0; i < kWalksAtOnce; ++i) {
        places[i] = roots_[std::min(tree, std::ssize(roots_) - 1)];
        own_features[i] = x + row * features;
        own_scores[i] = out + row * target_count_;
        if (tree == std::ssize(roots_)) continue;
        ++count;
        if (++row < rows) continue;
        row = 0;
        ++tree;
      }
      is_simple ? walk<true>(places, own_features) : walk<false>(places, own_features);
      for (int i = 0; i < count; ++i) vote(places[i], own_scores[i]);
    }

    if (takes_extreme) std::ranges::replace_if(scores, [](T score) { return std::isnan(score); }, 0);
    if (total_ != Forest::Total::Average) return;
    for (T& score : scores) score /= static_cast<T>(roots_.size());
  }

  void vote(int32_t leaf, T* scores) const {
    for (int64_t index = spans_[leaf].vote; index < spans_[leaf + 1].vote; ++index) {
      const auto [target, weight] = votes_[index];
      T& score = scores[target];
      score = total_ == Forest::Total::Min   ? std::fmin(score, weight)
              : total_ == Forest::Total::Max ? std::fmax(score, weight)
                                             : score + weight;
    }
  }

  std::vector<Branch> branches_;
  std::vector<Starts> spans_;
  std::vector<std::pair<int32_t, T>> votes_;
  std::vector<T> members_;
  std::vector<int32_t> roots_;
  int64_t target_count_;
  int64_t feature_count_ = 1;
  Forest::Total total_;
  bool all_test_at_most_ = true;
};

}  // namespace

OperatorPtr walk_forest(const Forest& forest, DataType type) {
  check_forest(forest);
  if (type == DataType::Float32) return std::make_shared<ForestWalk<float>>(forest);
  return std::make_shared<ForestWalk<double>>(forest);
}

}  // namespace ortolan
