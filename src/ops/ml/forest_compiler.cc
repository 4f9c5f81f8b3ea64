// From a forest as the standard describes it to the form in kernels/trees.h.
#include <cmath>
#include <map>
#include <unordered_map>

#include "kernels/kernels.h"
#include "ops/ml/forest.h"

namespace ortolan {
namespace {

template <class T>
class ForestCompiler {
 public:
  explicit ForestCompiler(const Forest& forest)
      : forest_(forest),
        visits_(forest.nodes.size()),
        allowance_(std::min<int64_t>(16 * std::ssize(forest.nodes) + (1 << 20), INT32_MAX / 2)),
        comparisons_left_(allowance_) {
    out_.target_count = forest.target_count;
    out_.total = forest.total;
    out_.branches.reserve(forest.nodes.size() / 2);
  }

  Trees<T> compile() && {
    place_missing_values();
    for (const int64_t root : forest_.roots) add_tree(static_cast<int32_t>(root));
    if (adds_votes()) spread_votes();
    out_.branches.shrink_to_fit();
    return std::move(out_);
  }

 private:
  using Key = TreeKey<T>;
  using Place = Trees<T>::Place;
  using Node = Forest::Node;
  using enum Forest::Test;

  // While a tree is built its branches lead to the forest's nodes, or with this to the branch that follows.
  static constexpr Place kFollowing = -1;

  struct Visit {
    int32_t tree = -1;
    Place place = 0;
  };

  bool adds_votes() const { return forest_.total == TreeTotal::Sum || forest_.total == TreeTotal::Average; }
  int32_t leaf_count() const { return static_cast<int32_t>(out_.vote_starts.size()) - 1; }
  int32_t branch_count() const { return static_cast<int32_t>(out_.branches.size()); }

  void add_tree(int32_t root) {
    const int32_t first_branch = branch_count();
    tree_ = {.first_leaf = leaf_count()};
    queue_.clear();
    reach(root);
    for (size_t next = 0; next < queue_.size(); ++next) {  // NOLINT(modernize-loop-convert): the queue grows.
      const Node& node = forest_.nodes[queue_[next]];
      visits_[queue_[next]].place = node.test == Leaf ? ~leaf_count() : branch_count();
      if (node.test == Leaf) {
        add_leaf(node);
      } else if (node.test < Equal) {
        add_comparison(node);
      } else {
        add_set(node);
      }
    }
    for (int32_t index = first_branch; index < branch_count(); ++index) {
      for (Place& next : out_.branches[index].next) next = next == kFollowing ? index + 1 : visits_[next].place;
    }
    tree_.root = visits_[root].place;
    tree_.branch_count = branch_count() - first_branch;
    tree_.leaf_count = leaf_count() - tree_.first_leaf;
    out_.trees.push_back(tree_);
    // Each tree gets a copy of the nodes that it shares, so a small file could otherwise take any amount of memory.
    if (branch_count() + std::ssize(out_.votes) > allowance_ + std::ssize(forest_.votes) + std::ssize(forest_.members))
      fail(ErrorKind::InvalidModel, "its trees share too many of their nodes");
  }

  void reach(int32_t node) {
    const auto tree = static_cast<int32_t>(out_.trees.size());
    if (std::exchange(visits_[node].tree, tree) == tree) {
      tree_.has_joins = true;
    } else {
      queue_.push_back(node);
    }
  }

  void add_leaf(const Node& leaf) {
    for (const auto [target, weight] : forest_.votes_of(leaf)) {
      if (weight != 0 || !adds_votes()) out_.votes.push_back({static_cast<int32_t>(target), static_cast<T>(weight)});
    }
    out_.vote_starts.push_back(static_cast<int32_t>(out_.votes.size()));
  }

  /// A test of order, as `key > operand`.
  struct Comparison {
    explicit Comparison(const Node& node)
        : high_passes(node.test == AtLeast || node.test == Above), nan_is_high(node.missing_passes == high_passes) {
      const bool equal_is_high = node.test == AtLeast || node.test == Below;
      operand = tree_key(static_cast<T>(node.threshold), 0) - Key{equal_is_high};
      if (std::isnan(node.threshold)) operand = high_passes ? Trees<T>::kHighestKey - 1 : 0;
    }

    bool high_passes;
    bool nan_is_high;
    Key operand;
  };

  /// A NaN that is high has a key of at least `least_high`, and one that is low at most `most_low`. One key often
  /// serves both, as where a model takes missing values for 0, and the feature is then binned only once.
  struct OrderedFeature {
    Key least_high = 0;
    Key most_low = Trees<T>::kHighestKey;
    std::array<std::optional<uint32_t>, 2> inputs;
  };

  void place_missing_values() {
    for (const Node& node : forest_.nodes) {
      if (node.test >= Equal) continue;
      const Comparison comparison(node);
      OrderedFeature& feature = ordered_[node.feature];
      if (comparison.nan_is_high) {
        feature.least_high = std::max(feature.least_high, comparison.operand + 1);
      } else {
        feature.most_low = std::min(feature.most_low, comparison.operand);
      }
    }
  }

  void add_comparison(const Node& node) {
    const Comparison comparison(node);
    const int32_t low = comparison.high_passes ? node.if_failed : node.if_passed;
    const int32_t high = comparison.high_passes ? node.if_passed : node.if_failed;
    out_.branches.push_back({comparison.operand, ordered_input(node.feature, comparison.nan_is_high), 0, {low, high}});
    reach(low);
    reach(high);
  }

  /// Converters spell a set as a chain of tests for equality, each with its own copy of the subtree for members.
  void add_set(const Node& first) {
    std::map<uint32_t, Key> bits_by_input;
    const auto include = [&](T value) {
      const auto [input, bit] = category(first.feature, tree_key(value, 0));
      bits_by_input[input] |= Key{1} << bit;
    };
    const Node* last = &first;
    for (const Node* link = &first; link != nullptr; link = next_link(first, *link)) {
      for (const double member : forest_.members_of(*link)) {
        if (!std::isnan(member)) include(static_cast<T>(member));
      }
      if (link->missing_passes && link->test != Unequal) include(std::numeric_limits<T>::quiet_NaN());
      last = link;
    }
    if (bits_by_input.empty()) bits_by_input[category(first.feature, 0).first] = 0;

    const int32_t inside = first.test == Unequal ? first.if_failed : first.if_passed;
    const int32_t outside = first.test == Unequal ? first.if_passed : last->if_failed;
    for (const auto& [input, bits] : bits_by_input) out_.branches.push_back({bits, input, 1, {kFollowing, inside}});
    out_.branches.back().next[0] = outside;
    reach(outside);
    reach(inside);
  }

  const Node* next_link(const Node& first, const Node& link) {
    const Node& next = forest_.nodes[link.if_failed];
    const bool is_alike = first.test != Unequal && (next.test == Equal || next.test == Member);
    return is_alike && next.feature == first.feature && same_subtrees(first.if_passed, next.if_passed) ? &next
                                                                                                       : nullptr;
  }

  /// It may say no wrongly, which costs only speed, rather than take for ever over paths that join.
  bool same_subtrees(int32_t one, int32_t other) {
    for (std::vector<std::pair<int32_t, int32_t>> pairs{{one, other}}; !pairs.empty();) {
      const Node& a = forest_.nodes[pairs.back().first];
      const Node& b = forest_.nodes[pairs.back().second];
      pairs.pop_back();
      if (--comparisons_left_ < 0 || a.test != b.test) return false;
      if (&a == &b) continue;
      if (a.test == Leaf) {
        if (!std::ranges::equal(forest_.votes_of(a), forest_.votes_of(b))) return false;
        continue;
      }
      if (a.feature != b.feature || a.missing_passes != b.missing_passes) return false;
      if (!std::ranges::equal(forest_.members_of(a), forest_.members_of(b))) return false;
      pairs.emplace_back(a.if_passed, b.if_passed);
      pairs.emplace_back(a.if_failed, b.if_failed);
    }
    return true;
  }

  uint32_t ordered_input(int32_t feature, bool nan_is_high) {
    auto& [least_high, most_low, inputs] = ordered_[feature];
    const bool is_second = nan_is_high && least_high > most_low;
    if (!inputs[is_second]) {
      inputs[is_second] = out_.inputs.size();
      out_.inputs.push_back({feature, Trees<T>::kNoCategories, is_second ? least_high : most_low});
    }
    return *inputs[is_second];
  }

  /// The input and the bit that stand for one value of a feature.
  std::pair<uint32_t, int> category(int32_t feature, Key key) {
    constexpr Key kKeyOfNoValue = 1;
    auto& [numbers, inputs] = categories_[feature];
    const size_t number = numbers.try_emplace(key, numbers.size()).first->second;
    const size_t group = number / Trees<T>::kCategoriesPerInput;
    const auto bit = static_cast<int>(number % Trees<T>::kCategoriesPerInput);
    if (group == inputs.size()) {
      inputs.push_back(out_.inputs.size());
      out_.inputs.push_back({feature, static_cast<int32_t>(out_.categories.size()), 0});
      out_.categories.emplace_back().fill(kKeyOfNoValue);
    }
    out_.categories[out_.inputs[inputs[group]].categories][bit] = key;
    return {inputs[group], bit};
  }

  auto votes_in(int32_t first_leaf, int32_t count) const {
    const auto* starts = &out_.vote_starts[first_leaf];
    return std::span(out_.votes).subspan(starts[0], starts[count] - starts[0]);
  }

  /// Turns lists of votes into rows of weights, if each tree has one target or few of the weights would be zeros.
  void spread_votes() {
    constexpr int64_t kMostWeightsPerVote = 4;
    const bool has_one_target_each = std::ranges::all_of(out_.trees, [&](const auto& tree) {
      const auto votes = votes_in(tree.first_leaf, tree.leaf_count);
      return std::ranges::all_of(votes, [&](const auto& vote) { return vote.target == votes[0].target; });
    });
    if (!has_one_target_each && leaf_count() * out_.target_count > kMostWeightsPerVote * std::ssize(out_.votes)) return;
    out_.width = has_one_target_each ? 1 : out_.target_count;
    out_.weights.resize(leaf_count() * out_.width + kLookupGroup);
    for (auto& tree : out_.trees) {
      for (int32_t leaf = tree.first_leaf; leaf < tree.first_leaf + tree.leaf_count; ++leaf) {
        for (const auto [target, weight] : votes_in(leaf, 1)) {
          if (has_one_target_each) tree.first_target = target;
          out_.weights[leaf * out_.width + target - tree.first_target] += weight;
        }
      }
    }
    out_.votes = decltype(out_.votes)();
    out_.vote_starts = decltype(out_.vote_starts)();
  }

  struct Categories {
    std::unordered_map<Key, size_t> numbers;
    std::vector<uint32_t> inputs;
  };

  const Forest& forest_;
  Trees<T> out_;
  Trees<T>::Tree tree_{};
  std::vector<int32_t> queue_;
  std::vector<Visit> visits_;
  std::unordered_map<int32_t, OrderedFeature> ordered_;
  std::unordered_map<int32_t, Categories> categories_;
  int64_t allowance_;  // For work that shared nodes can multiply. Real forests need a sixteenth of it.
  int64_t comparisons_left_;
};

}  // namespace

template <class T>
Trees<T> compile_forest(const Forest& forest) {
  return ForestCompiler<T>(forest).compile();
}

template Trees<float> compile_forest(const Forest& forest);
template Trees<double> compile_forest(const Forest& forest);

}  // namespace ortolan
