// The scores that trees give to rows. Votes are always counted in the order of the trees, so a row's scores do not
// depend on the method, the threads or the other rows.
#pragma once

#include "base/threads.h"
#include "kernels/tree_tops.h"

namespace ortolan {

template <class T>
class TreeScorer {
 public:
  explicit TreeScorer(Trees<T> trees);

  /// From dense [rows, features] to dense [rows, targets].
  void score(Threads threads, const T* x, int64_t rows, int64_t features, T* scores) const;

 private:
  using Key = TreeKey<T>;
  using Place = Trees<T>::Place;

  void score_block(Threads threads, const T* x, int64_t rows, int64_t features, T* scores) const;
  void score_row(Threads threads, const Key* keys, T* scores) const;
  void sweep_rows(const Key* keys, int64_t rows, T* scores) const;

  /// `scores` are those of the first row for the tree's first target.
  void sweep_tree(size_t index, const Key* keys, const int8_t* bins, int64_t rows, T* scores, int64_t row_stride) const;

  Trees<T> trees_;
  TreeTops<T> tops_;
  std::vector<Place> roots_;

  // About what all the trees cost for one row, walked alone or swept with others.
  double cycles_of_walks_ = 0;
  double cycles_of_sweeps_ = 0;
};

}  // namespace ortolan
