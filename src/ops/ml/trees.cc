// Reading the two ways in which the standard spells a forest.
#include <unordered_map>

#include "base/convert.h"
#include "ops/ml/forest.h"
#include "ops/ml/scores.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// Attributes that are the columns of one table.
class Columns {
 public:
  Columns(const Attributes& attributes, const std::string& first)
      : attributes_(attributes), size_(attributes.any_of({first}).element_count()) {}

  size_t size() const { return size_; }
  Ints integers(const std::string& name) const { return checked(name, integers_of(attributes_.any_of({name}))); }
  Texts texts(const std::string& name) const { return checked(name, attributes_.texts(name)); }
  std::vector<double> reals(const std::string& name) const {
    return checked(name, doubles_of(attributes_.any_of({name, name + "_as_tensor"})));
  }
  Ints flags(const std::string& name) const { return attributes_.any_of({name}) ? integers(name) : Ints(size_); }

 private:
  template <class List>
  List checked(const std::string& name, List list) const {
    if (list.size() != size_)
      fail(ErrorKind::InvalidModel, "attribute '{}' has {} entries, but needs {}", name, list.size(), size_);
    return list;
  }

  const Attributes& attributes_;
  size_t size_;
};

/// The older form, in which nodes refer to each other by a tree's number and their own. Leaves' attributes start with
/// `prefix`.
Forest read_numbered_forest(const Attributes& attributes, const std::string& prefix) {
  constexpr std::array<std::string_view, 8> kTests{"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                                   "BRANCH_EQ",  "BRANCH_NEQ", "",           "LEAF"};
  const Columns nodes(attributes, "nodes_treeids");
  const Ints trees = nodes.integers("nodes_treeids");
  const Ints numbers = nodes.integers("nodes_nodeids");
  std::unordered_map<int64_t, std::unordered_map<int64_t, int64_t>> places;
  Forest forest;
  for (int64_t index = 0; index < std::ssize(trees); ++index) {
    if (!places.contains(trees[index])) forest.roots.push_back(index);
    places[trees[index]].emplace(numbers[index], index);
  }
  const auto place_of = [&](int64_t tree, int64_t number) {
    const auto found = places[tree].find(number);
    if (found == places[tree].end()) fail(ErrorKind::InvalidModel, "tree {} has no node {}", tree, number);
    return found->second;
  };

  const Texts tests = nodes.texts("nodes_modes");
  const Ints missing_passes = nodes.flags("nodes_missing_value_tracks_true");
  const Ints features = nodes.integers("nodes_featureids");
  const Ints if_passed = nodes.integers("nodes_truenodeids");
  const Ints if_failed = nodes.integers("nodes_falsenodeids");
  const std::vector<double> thresholds = nodes.reals("nodes_values");
  forest.nodes.resize(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto test = static_cast<Forest::Test>(std::ranges::find(kTests, tests[i]) - kTests.begin());
    if (test > Forest::Test::Leaf) fail(ErrorKind::InvalidModel, "there is no mode '{}'", tests[i]);
    if (test == Forest::Test::Leaf) continue;
    forest.nodes[i] = {test,          missing_passes[i] != 0,           features[i],
                       thresholds[i], place_of(trees[i], if_passed[i]), place_of(trees[i], if_failed[i])};
  }

  const Columns votes(attributes, prefix + "_treeids");
  const Ints vote_trees = votes.integers(prefix + "_treeids");
  const Ints leaves = votes.integers(prefix + "_nodeids");
  const Ints targets = votes.integers(prefix + "_ids");
  const std::vector<double> weights = votes.reals(prefix + "_weights");
  for (size_t i = 0; i < votes.size(); ++i)
    forest.nodes[place_of(vote_trees[i], leaves[i])].votes.push_back({targets[i], weights[i]});
  return forest;
}

/// The newer form, with branches and leaves in two tables that refer to each other by position.
Forest read_indexed_forest(const Attributes& attributes) {
  const Columns nodes(attributes, "nodes_featureids");
  const Columns leaves(attributes, "leaf_targetids");
  const Ints tests = nodes.integers("nodes_modes");
  const Ints missing_passes = nodes.flags("nodes_missing_value_tracks_true");
  const Ints features = nodes.integers("nodes_featureids");
  const std::vector<double> thresholds = nodes.reals("nodes_splits");
  const auto children = [&](const std::string& side) {
    Ints places = nodes.integers("nodes_" + side + "nodeids");
    const Ints are_leaves = nodes.integers("nodes_" + side + "leafs");
    for (size_t i = 0; i < places.size(); ++i) {
      const bool is_leaf = are_leaves[i] != 0;
      if (places[i] < 0 || places[i] >= std::ssize(is_leaf ? leaves : nodes)) {
        fail(ErrorKind::InvalidModel, "nodes_{}nodeids names {} {}, which there is not", side,
             is_leaf ? "leaf" : "node", places[i]);
      }
      if (is_leaf) places[i] += std::ssize(nodes);
    }
    return places;
  };
  const Ints if_passed = children("true");
  const Ints if_failed = children("false");
  const std::vector<double> all_members = doubles_of(attributes.any_of({"membership_values"}));
  auto member = all_members.begin();

  Forest forest{{},
                attributes.required<Ints>("tree_roots"),
                attributes.count("n_targets"),
                static_cast<Forest::Total>(attributes.integer("aggregate_function", 1))};
  if (forest.total < Forest::Total::Average || forest.total > Forest::Total::Max)
    fail(ErrorKind::InvalidModel, "aggregate_function must be from 0 to 3");
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (tests[i] < 0 || tests[i] > static_cast<int64_t>(Forest::Test::Member))
      fail(ErrorKind::InvalidModel, "there is no mode {}", tests[i]);
    forest.nodes.push_back({static_cast<Forest::Test>(tests[i]), missing_passes[i] != 0, features[i], thresholds[i],
                            if_passed[i], if_failed[i]});
    while (forest.nodes.back().test == Forest::Test::Member && member != all_members.end()) {
      const double value = *member++;
      if (std::isnan(value)) break;
      forest.nodes.back().members.push_back(value);
    }
  }
  const Ints targets = leaves.integers("leaf_targetids");
  const std::vector<double> weights = leaves.reals("leaf_weights");
  for (size_t i = 0; i < leaves.size(); ++i) forest.nodes.emplace_back().votes.push_back({targets[i], weights[i]});
  return forest;
}

Expr forest_scores(Builder& node, const Forest& forest) {
  const bool has_doubles = node.input(0).type() == DataType::Float64 ||
                           node.attributes().any_of({"nodes_values_as_tensor"}).type() == DataType::Float64;
  const DataType type = has_doubles ? DataType::Float64 : DataType::Float32;
  return node.add(walk_forest(forest, type), {feature_rows(node, type)})[0];
}

void tree_ensemble(Builder& node) {
  const auto transform = static_cast<Transform>(node.attributes().integer("post_transform", 0));
  node.set_output(transformed(forest_scores(node, read_indexed_forest(node.attributes())), transform));
}

void tree_regressor(Builder& node) {
  using enum Forest::Total;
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
  const Ints classes = attributes.integers("class_ids");
  if (forest.target_count == 2 && !classes.empty() && std::ranges::count(classes, classes[0]) == std::ssize(classes)) {
    const std::vector<double> weights = doubles_of(attributes.any_of({"class_weights", "class_weights_as_tensor"}));
    const bool is_probability = transform == Transform::None && std::ranges::min(weights) >= 0;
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
