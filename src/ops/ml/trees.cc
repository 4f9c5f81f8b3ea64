// Reading the two ways in which the standard spells a forest.
#include <map>

#include "base/convert.h"
#include "ops/ml/forest.h"
#include "ops/ml/scores.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// Attributes that are the columns of one table. They are read in place, since forests can have millions of nodes.
class Columns {
 public:
  Columns(const Attributes& attributes, const std::string& first)
      : attributes_(attributes), size_(attributes.list<Ints>(first).size()) {
    if (size_ > INT32_MAX / 4) fail(ErrorKind::InvalidModel, "attribute '{}' has too many entries", first);
  }

  size_t size() const { return size_; }
  const Ints& integers(const std::string& name) const { return checked(name, attributes_.list<Ints>(name)); }
  const Texts& texts(const std::string& name) const { return checked(name, attributes_.list<Texts>(name)); }

  /// For a column that may be a tensor.
  std::vector<double> numbers(const std::string& name) const {
    std::vector<double> values = doubles_of(attributes_.any_of({name, name + "_as_tensor"}));
    checked(name, values);
    return values;
  }

  std::vector<bool> flags(const std::string& name) const {
    if (attributes_.list<Ints>(name).empty()) return std::vector<bool>(size_);
    return {integers(name).begin(), integers(name).end()};
  }

 private:
  template <class List>
  const List& checked(const std::string& name, const List& list) const {
    if (list.size() != size_)
      fail(ErrorKind::InvalidModel, "attribute '{}' has {} entries, but needs {}", name, list.size(), size_);
    return list;
  }

  const Attributes& attributes_;
  size_t size_;
};

/// A number too large for a node becomes one that the checks refuse.
int32_t feature_number(int64_t number) {
  return number >= 0 && number < INT32_MAX ? static_cast<int32_t>(number) : -1;
}

/// The position of each node, by its tree's number and its own. Exporters count a tree's nodes from 0, so an array
/// holds them; any others go in a map.
class NodePositions {
 public:
  NodePositions(const Ints& trees, const Ints& numbers) {
    for (size_t index = 0; index < trees.size(); ++index) {
      std::vector<int32_t>& own = of_tree(trees[index]);
      if (own.empty()) roots_.push_back(static_cast<int64_t>(index));
      own.push_back(kAbsent);
    }
    for (int32_t index = 0; index < std::ssize(trees); ++index) {
      int32_t& position = slot(trees[index], numbers[index]);
      if (position == kAbsent) position = index;
    }
  }

  const Ints& roots() const { return roots_; }

  int32_t find(int64_t tree, int64_t number) {
    const int32_t position = slot(tree, number);
    if (position == kAbsent) fail(ErrorKind::InvalidModel, "tree {} has no node {}", tree, number);
    return position;
  }

 private:
  static constexpr int32_t kAbsent = -1;

  std::vector<int32_t>& of_tree(int64_t tree) {
    if (latest_ == nullptr || latest_->first != tree) latest_ = &*counted_.try_emplace(tree).first;
    return latest_->second;
  }

  int32_t& slot(int64_t tree, int64_t number) {
    std::vector<int32_t>& own = of_tree(tree);
    if (number >= 0 && number < std::ssize(own)) return own[number];
    return others_.try_emplace({tree, number}, kAbsent).first->second;
  }

  std::map<int64_t, std::vector<int32_t>> counted_;
  std::pair<const int64_t, std::vector<int32_t>>* latest_ = nullptr;
  std::map<std::pair<int64_t, int64_t>, int32_t> others_;
  Ints roots_;
};

void read_numbered_branches(const Columns& nodes, NodePositions& positions, Forest& forest) {
  constexpr std::array<std::string_view, 8> kTests{"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                                   "BRANCH_EQ",  "BRANCH_NEQ", "",           "LEAF"};
  const Ints& trees = nodes.integers("nodes_treeids");
  const Texts& tests = nodes.texts("nodes_modes");
  const std::vector<bool> missing_passes = nodes.flags("nodes_missing_value_tracks_true");
  const Ints& features = nodes.integers("nodes_featureids");
  const Ints& if_passed = nodes.integers("nodes_truenodeids");
  const Ints& if_failed = nodes.integers("nodes_falsenodeids");
  const std::vector<double> thresholds = nodes.numbers("nodes_values");
  forest.nodes.resize(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto test = static_cast<Forest::Test>(std::ranges::find(kTests, tests[i]) - kTests.begin());
    if (test > Forest::Test::Leaf || tests[i].empty()) fail(ErrorKind::InvalidModel, "there is no mode '{}'", tests[i]);
    if (test == Forest::Test::Leaf) continue;
    forest.nodes[i] = {test,
                       missing_passes[i],
                       feature_number(features[i]),
                       thresholds[i],
                       positions.find(trees[i], if_passed[i]),
                       positions.find(trees[i], if_failed[i])};
  }
}

/// Sorts the votes by leaf, by counting them first.
void read_numbered_votes(const Attributes& attributes, const std::string& prefix, NodePositions& positions,
                         Forest& forest) {
  const Columns votes(attributes, prefix + "_treeids");
  const Ints& trees = votes.integers(prefix + "_treeids");
  const Ints& leaves = votes.integers(prefix + "_nodeids");
  const Ints& targets = votes.integers(prefix + "_ids");
  const std::vector<double> weights = votes.numbers(prefix + "_weights");
  const auto leaf_of = [&](size_t vote) -> Forest::Node& {
    return forest.nodes[positions.find(trees[vote], leaves[vote])];
  };
  for (size_t i = 0; i < votes.size(); ++i) ++leaf_of(i).entry_count;
  int32_t total = 0;
  for (Forest::Node& node : forest.nodes) {
    node.first_entry = total;
    total += std::exchange(node.entry_count, 0);
  }
  forest.votes.resize(votes.size());
  for (size_t i = 0; i < votes.size(); ++i) {
    Forest::Node& leaf = leaf_of(i);
    forest.votes[leaf.first_entry + leaf.entry_count++] = {targets[i], weights[i]};
  }
}

/// The older form, in which nodes refer to each other by a tree's number and their own. Leaves' attributes start with
/// `prefix`.
Forest read_numbered_forest(const Attributes& attributes, const std::string& prefix) {
  const Columns nodes(attributes, "nodes_treeids");
  NodePositions positions(nodes.integers("nodes_treeids"), nodes.integers("nodes_nodeids"));
  Forest forest{.roots = positions.roots()};
  read_numbered_branches(nodes, positions, forest);
  read_numbered_votes(attributes, prefix, positions, forest);
  return forest;
}

/// The newer form, with branches and leaves in two tables that refer to each other by position.
Forest read_indexed_forest(const Attributes& attributes) {
  const Columns nodes(attributes, "nodes_featureids");
  const Columns leaves(attributes, "leaf_targetids");
  const std::vector<double> tests = nodes.numbers("nodes_modes");
  const std::vector<bool> missing_passes = nodes.flags("nodes_missing_value_tracks_true");
  const Ints& features = nodes.integers("nodes_featureids");
  const std::vector<double> thresholds = nodes.numbers("nodes_splits");
  const auto children = [&](const std::string& side) {
    const Ints& numbers = nodes.integers("nodes_" + side + "nodeids");
    const Ints& are_leaves = nodes.integers("nodes_" + side + "leafs");
    std::vector<int32_t> places;
    for (size_t i = 0; i < numbers.size(); ++i) {
      const bool is_leaf = are_leaves[i] != 0;
      if (numbers[i] < 0 || numbers[i] >= std::ssize(is_leaf ? leaves : nodes)) {
        fail(ErrorKind::InvalidModel, "nodes_{}nodeids names {} {}, which there is not", side,
             is_leaf ? "leaf" : "node", numbers[i]);
      }
      places.push_back(static_cast<int32_t>(numbers[i] + (is_leaf ? std::ssize(nodes) : 0)));
    }
    return places;
  };
  const std::vector<int32_t> if_passed = children("true");
  const std::vector<int32_t> if_failed = children("false");

  Forest forest{.members = doubles_of(attributes.any_of({"membership_values"})),
                .roots = attributes.required<Ints>("tree_roots"),
                .target_count = attributes.count("n_targets"),
                .total = static_cast<TreeTotal>(attributes.integer("aggregate_function", 1))};
  if (forest.total < TreeTotal::Average || forest.total > TreeTotal::Max)
    fail(ErrorKind::InvalidModel, "aggregate_function must be from 0 to 3");
  auto member = forest.members.begin();
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!(tests[i] >= 0 && tests[i] <= static_cast<int>(Forest::Test::Member)))
      fail(ErrorKind::InvalidModel, "there is no mode {}", tests[i]);
    Forest::Node node{static_cast<Forest::Test>(tests[i]),
                      missing_passes[i],
                      feature_number(features[i]),
                      thresholds[i],
                      if_passed[i],
                      if_failed[i]};
    if (node.test == Forest::Test::Member) {
      const auto end = std::find_if(member, forest.members.end(), [](double value) { return std::isnan(value); });
      node.first_entry = static_cast<int32_t>(member - forest.members.begin());
      node.entry_count = static_cast<int32_t>(end - member);
      member = end == forest.members.end() ? end : end + 1;
    }
    forest.nodes.push_back(node);
  }
  const Ints& targets = leaves.integers("leaf_targetids");
  const std::vector<double> weights = leaves.numbers("leaf_weights");
  for (int32_t i = 0; i < std::ssize(leaves); ++i) {
    forest.nodes.push_back({.first_entry = i, .entry_count = 1});
    forest.votes.push_back({targets[i], weights[i]});
  }
  return forest;
}

Expr forest_scores(Builder& node, const Forest& forest) {
  const bool has_doubles = node.input(0).type() == DataType::Float64 ||
                           node.attributes().any_of({"nodes_values_as_tensor"}).type() == DataType::Float64;
  const DataType type = has_doubles ? DataType::Float64 : DataType::Float32;
  return node.add(score_forest(forest, type), {feature_rows(node, type)})[0];
}

void tree_ensemble(Builder& node) {
  const auto transform = static_cast<Transform>(node.attributes().integer("post_transform", 0));
  node.set_output(transformed(forest_scores(node, read_indexed_forest(node.attributes())), transform));
}

void tree_regressor(Builder& node) {
  using enum TreeTotal;
  Forest forest = read_numbered_forest(node.attributes(), "target");
  forest.target_count = node.attributes().count("n_targets");
  forest.total = std::array{
      Sum, Average, Min, Max}[node.attributes().choice<size_t>("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  const Expr sums = forest_scores(node, forest);
  const Expr scores = plus(sums, numbers_for_scores(node, "base_values", forest.target_count, sums.type()));
  node.set_output(cast(transformed(scores, transform_of(node.attributes())), DataType::Float32));
}

void tree_classifier(Builder& node) {
  const Attributes& attributes = node.attributes();
  const Tensor labels = class_labels(attributes);
  const Transform transform = transform_of(attributes);
  Forest forest = read_numbered_forest(attributes, "class");
  forest.target_count = labels.element_count();
  const Expr sums = forest_scores(node, forest);
  Expr scores = plus(sums, numbers_for_scores(node, "base_values", forest.target_count, sums.type()));

  // Exporters give two classes one score, for the second: a probability if no weight is negative, else a margin.
  const Ints& classes = attributes.list<Ints>("class_ids");
  if (forest.target_count == 2 && !classes.empty() && std::ranges::count(classes, classes[0]) == std::ssize(classes)) {
    const bool is_probability =
        transform == Transform::None && std::ranges::min(forest.votes, {}, &Forest::Vote::weight).weight >= 0;
    const Expr score = slice(scores, 1, classes[0], classes[0] + 1);
    scores = concat({is_probability ? 1 - score : op("Neg", {score}), score}, 1);
  }
  node.set_outputs({gather(labels, best_in_rows(scores)), cast(transformed(scores, transform), DataType::Float32)});
}

}  // namespace

void add_trees(Registry& registry) {
  registry.compose("ai.onnx.ml.TreeEnsemble", 1, 1, tree_ensemble);
  registry.compose("ai.onnx.ml.TreeEnsembleRegressor", 1, 1, tree_regressor);
  registry.compose("ai.onnx.ml.TreeEnsembleClassifier", 1, {1, 2}, tree_classifier);
}

}  // namespace ortolan
