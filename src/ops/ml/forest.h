// Decision trees in one form for all versions of the operators, and the operator that scores rows with them.
#pragma once

#include "graph/operator.h"
#include "kernels/trees.h"

namespace ortolan {

struct Forest {
  /// In the order of TreeEnsemble's numbers, as TreeTotal is.
  enum class Test : uint8_t { AtMost, Below, AtLeast, Above, Equal, Unequal, Member, Leaf };

  struct Vote {
    int64_t target;
    double weight;

    bool operator==(const Vote&) const = default;
  };

  struct Node {
    Test test = Test::Leaf;
    bool missing_passes = false;
    int32_t feature = 0;
    double threshold = 0;
    int32_t if_passed = 0;
    int32_t if_failed = 0;
    int32_t first_entry = 0;  // Of a leaf's votes, or of a set's members.
    int32_t entry_count = 0;
  };

  std::span<const Vote> votes_of(const Node& leaf) const {
    return std::span(votes).subspan(leaf.first_entry, leaf.entry_count);
  }

  /// What a test of equality or membership compares with.
  std::span<const double> members_of(const Node& node) const {
    if (node.test != Test::Member) return {&node.threshold, 1};
    return std::span(members).subspan(node.first_entry, node.entry_count);
  }

  std::vector<Node> nodes;
  std::vector<Vote> votes;
  std::vector<double> members;
  std::vector<int64_t> roots;
  int64_t target_count = 0;
  TreeTotal total = TreeTotal::Sum;
};

/// The forest must be sound.
template <class T>
Trees<T> compile_forest(const Forest& forest);

/// From [rows, features] to [rows, targets], both of `type`: float32 or float64. Throws if the forest is not sound.
OperatorPtr score_forest(const Forest& forest, DataType type);

}  // namespace ortolan
