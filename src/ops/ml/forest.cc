#include "ops/ml/forest.h"

#include "graph/binder.h"
#include "kernels/tree_scores.h"

namespace ortolan {
namespace {

using Test = Forest::Test;

/// Throws if an index is out of range or a path goes round in a circle.
void check_forest(const Forest& forest) {
  const int64_t count = std::ssize(forest.nodes);
  const auto check = [](bool is_sound, std::string_view what) {
    if (!is_sound) fail(ErrorKind::InvalidModel, "its trees have {}", what);
  };
  check(forest.target_count > 0 && forest.target_count <= INT32_MAX, "no targets, or too many");
  for (const Forest::Vote& vote : forest.votes)
    check(vote.target >= 0 && vote.target < forest.target_count, "a leaf for a target that there is not");
  for (const int64_t root : forest.roots) check(root >= 0 && root < count, "a root that is no node");
  std::vector<int> parents(count);
  for (const Forest::Node& node : forest.nodes) {
    if (node.test == Test::Leaf) continue;
    check(node.feature >= 0, "a feature number out of range");
    for (const int64_t child : {node.if_passed, node.if_failed}) {
      check(child >= 0 && child < count, "a branch to a node that there is not");
      ++parents[child];
    }
  }
  std::vector<int32_t> ready;
  for (int32_t index = 0; index < count; ++index) {
    if (parents[index] == 0) ready.push_back(index);
  }
  int64_t reached = 0;
  for (; !ready.empty(); ++reached) {
    const Forest::Node& node = forest.nodes[ready.back()];
    ready.pop_back();
    for (const int32_t child : {node.if_passed, node.if_failed}) {
      if (node.test != Test::Leaf && --parents[child] == 0) ready.push_back(child);
    }
  }
  check(reached == count, "a path that goes round in a circle");
}

template <class T>
class ForestScores final : public Operator {
 public:
  explicit ForestScores(const Forest& forest) : scorer_(compile_forest<T>(forest)), target_count_(forest.target_count) {
    for (const Forest::Node& node : forest.nodes) feature_count_ = std::max(feature_count_, int64_t{node.feature} + 1);
  }

  Cost cost() const override { return Cost::Quadratic; }

  void infer_shapes(Inference& node) const override {
    const Dims& shape = node.shape(0);
    require(shape.size() == 2 && may_reach(shape[1], feature_count_), "the input must be rows of at least {} features",
            feature_count_);
    node.set_shape({shape[0], target_count_});
  }

  void bind(Binder& binder) const override {
    binder.add_step([this, &x = binder.dense_input(0), &out = binder.dense_output()](Threads threads) {
      scorer_.score(threads, x.as<T>(), x.shape[0], x.shape[1], out.as<T>());
    });
  }

 private:
  TreeScorer<T> scorer_;
  int64_t target_count_;
  int64_t feature_count_ = 1;
};

}  // namespace

OperatorPtr score_forest(const Forest& forest, DataType type) {
  check_forest(forest);
  if (type == DataType::Float32) return std::make_shared<ForestScores<float>>(forest);
  return std::make_shared<ForestScores<double>>(forest);
}

}  // namespace ortolan
