// Decision trees in one form for all versions of the operators, and the operator that walks them.
#pragma once

#include "graph/operator.h"

namespace ortolan {

struct Forest {
  /// Both in the order of TreeEnsemble's numbers.
  enum class Test : uint8_t { AtMost, Below, AtLeast, Above, Equal, Unequal, Member, Leaf };
  enum class Total { Average, Sum, Min, Max };

  struct Vote {
    int64_t target;
    double weight;
  };

  struct Node {
    Test test = Test::Leaf;
    bool missing_passes = false;
    int64_t feature = 0;
    double threshold = 0;
    int64_t if_passed = 0;
    int64_t if_failed = 0;
    std::vector<double> members;
    std::vector<Vote> votes;
  };

  std::vector<Node> nodes;
  std::vector<int64_t> roots;
  int64_t target_count = 0;
  Total total = Total::Sum;
};

/// From [rows, features] to [rows, targets], both of `type`: float32 or float64. Throws if the forest is not sound.
OperatorPtr walk_forest(const Forest& forest, DataType type);

}  // namespace ortolan
