// The tops of trees, tested for many rows at once.
//
// Keys are binned to bytes between the thresholds that the tops use, and each test is then made on every row, a vector
// of rows per instruction. That is far more tests than a walk makes, but each is about a hundred times cheaper. A tree
// with few leaves is all top; a larger one is walked from where its top ends.
#pragma once

#include "kernels/kernels.h"
#include "kernels/trees.h"

namespace ortolan {

template <class T>
class TreeTops {
 public:
  using Key = TreeKey<T>;
  using Place = Trees<T>::Place;

  explicit TreeTops(const Trees<T>& trees);

  int64_t step_count() const { return std::ssize(steps_); }
  int64_t bin_bytes() const { return std::ssize(columns_) * kSweepRows; }

  /// For up to kSweepRows rows of keys.
  void make_bins(const Key* keys, int64_t key_stride, int64_t rows, int8_t* bins) const;

  /// Finds each row's exit from a tree's top. There must be room for kSweepRows.
  void sweep(size_t tree, const int8_t* bins, int64_t rows, uint8_t* exits) const;

  /// Where a tree's exits lead. Null if it is all top: its exits are then its leaves, counted from the first.
  const Place* places_of_exits(size_t tree) const {
    return tops_[tree].is_whole ? nullptr : &places_[tops_[tree].first_place];
  }

 private:
  /// A byte for each row: how many of some cuts its key exceeds or, with no cuts, eight of its key's bits.
  struct Column {
    int32_t input;
    int32_t groups;
    size_t first;  // In `cuts_`, or among the key's bits.
  };

  struct Top {
    size_t first_step;
    size_t last_step;
    size_t first_place;
    uint8_t start;
    bool is_whole;
    bool has_masks;
  };

  /// For one input.
  struct Binning {
    std::vector<Key> thresholds;
    size_t first_column = 0;
  };

  void add_columns(int32_t input, bool has_categories, Binning& binning);
  void add_top(const Trees<T>& trees, const Trees<T>::Tree& tree, std::span<const Binning> binnings);
  void add_steps(const Trees<T>::Branch& branch, const Binning& binning, uint8_t from, uint8_t to);

  std::vector<Column> columns_;
  std::vector<Key> cuts_;  // Each column's groups, and then their pivots if there are several.
  std::vector<Top> tops_;
  std::vector<SweepStep> steps_;
  std::vector<Place> places_;
};

}  // namespace ortolan
