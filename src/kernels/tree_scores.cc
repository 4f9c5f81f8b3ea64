#include "kernels/tree_scores.h"

#include <cmath>

#include "base/integers.h"
#include "base/memory.h"

namespace ortolan {
namespace {

constexpr double kCyclesOfAWalkStep = 6;
constexpr double kCyclesOfAnInput = 8;
constexpr double kTestsPerCycle = 32;

// A step of a sweep takes this long however few the rows, since it waits for the one before.
constexpr double kLeastCyclesOfASweepStep = 3;

/// For each i below `count`, gives the votes of leaf `leaf_of(i)` to the scores at `scores_of(i)`.
template <class T, class LeafOf, class ScoresOf>
void count_votes(const Trees<T>& trees, int64_t count, LeafOf leaf_of, ScoresOf scores_of) {
  const int64_t width = trees.width;
  const T* weights = trees.weights.data();
  const auto each_vote = [&](auto combine) {
    for (int64_t i = 0; i < count; ++i) {
      const auto* starts = &trees.vote_starts[leaf_of(i)];
      for (const auto [target, weight] : std::span(trees.votes.data() + starts[0], trees.votes.data() + starts[1]))
        scores_of(i)[target] = combine(scores_of(i)[target], weight);
    }
  };
  if (width == 1) {
    for (int64_t i = 0; i < count; ++i) *scores_of(i) += weights[leaf_of(i)];
  } else if (width > 1) {
    for (int64_t i = 0; i < count; ++i) {
      T* __restrict scores = scores_of(i);
      const T* own = weights + leaf_of(i) * width;
      for (int64_t target = 0; target < width; ++target) scores[target] += own[target];
    }
  } else if (trees.total == TreeTotal::Min) {
    each_vote([](T a, T b) { return std::fmin(a, b); });
  } else if (trees.total == TreeTotal::Max) {
    each_vote([](T a, T b) { return std::fmax(a, b); });
  } else {
    each_vote(std::plus());
  }
}

}  // namespace

template <class T>
TreeScorer<T>::TreeScorer(Trees<T> trees) : trees_(std::move(trees)), tops_(trees_) {
  cycles_of_sweeps_ = kCyclesOfAnInput * static_cast<double>(trees_.inputs.size());
  for (const auto& tree : trees_.trees) {
    // Trees are lopsided, and most rows go the long way.
    const double walk = kCyclesOfAWalkStep * 1.5 * std::log2(tree.branch_count + 2);
    const bool is_all_top = tops_.places_of_exits(roots_.size()) == nullptr;
    const double sweep = is_all_top ? 1 + tree.branch_count / kTestsPerCycle : walk / 2;
    const auto votes = static_cast<double>(trees_.width) / 4;
    cycles_of_walks_ += walk + votes;
    cycles_of_sweeps_ += sweep + votes;
    roots_.push_back(tree.root);
  }
}

template <class T>
void TreeScorer<T>::score(Threads threads, const T* x, int64_t rows, int64_t features, T* scores) const {
  if (rows == 1) return score_block(threads, x, rows, features, scores);
  const int64_t rows_per_vector = 4 * kernels().lanes;
  const auto count = static_cast<double>(rows);
  const double least_sweep = kLeastCyclesOfASweepStep * static_cast<double>(tops_.step_count());
  threads = threads.for_cycles(std::min(count * cycles_of_walks_, least_sweep + count * cycles_of_sweeps_));
  const int64_t unit = rows >= threads.size() * rows_per_vector ? rows_per_vector : 1;
  const int64_t blocks = std::min(rows, round_up(ceil_div(rows, kSweepRows), threads.size()));
  threads.for_each(blocks, [&](int64_t block) {
    const auto [first, last] = share(block, blocks, rows, unit);
    score_block(Threads(1), x + first * features, last - first, features, scores + first * trees_.target_count);
  });
}

template <class T>
void TreeScorer<T>::score_block(Threads threads, const T* x, int64_t rows, int64_t features, T* scores) const {
  const int64_t inputs = std::ssize(trees_.inputs);
  const Scratch<Key> keys(rows * inputs);
  for (int64_t row = 0; row < rows; ++row) trees_.make_keys(x + row * features, keys.data() + row * inputs);

  const bool takes_extreme = trees_.total == TreeTotal::Min || trees_.total == TreeTotal::Max;
  const std::span<T> all(scores, rows * trees_.target_count);
  std::ranges::fill(all, takes_extreme ? std::numeric_limits<T>::quiet_NaN() : 0);

  const double least_sweep = kLeastCyclesOfASweepStep * static_cast<double>(tops_.step_count());
  if (rows > 1 && static_cast<double>(rows) * (cycles_of_walks_ - cycles_of_sweeps_) > least_sweep) {
    sweep_rows(keys.data(), rows, scores);
  } else {
    for (int64_t row = 0; row < rows; ++row)
      score_row(threads, keys.data() + row * inputs, scores + row * trees_.target_count);
  }

  if (takes_extreme) std::ranges::replace_if(all, [](T score) { return std::isnan(score); }, 0);
  if (trees_.total != TreeTotal::Average) return;
  for (T& score : all) score /= static_cast<T>(trees_.trees.size());
}

template <class T>
void TreeScorer<T>::score_row(Threads threads, const Key* keys, T* scores) const {
  const auto& trees = trees_.trees;
  const Scratch<Place> scratch(std::ssize(trees));
  const std::span places(scratch.data(), trees.size());
  // The leaves come back from the other cores, so a thread must have more work than usual to pay.
  const int64_t parts = threads.for_cycles(cycles_of_walks_ / 2).size();
  threads.for_each(parts, [&](int64_t part) {
    const auto [first, last] = share(part, parts, std::ssize(trees), kAlignment / sizeof(Place));
    std::copy(roots_.begin() + first, roots_.begin() + last, places.begin() + first);
    trees_.walk(places.subspan(first, last - first), keys, 0);
  });
  if (trees_.width == 1 && trees_.target_count == 1) {
    T sum = 0;  // In a register, or each addition would wait for the last one's store.
    for (const Place place : places) sum += trees_.weights[~place];
    *scores = sum;
    return;
  }
  count_votes(
      trees_, std::ssize(trees), [&](int64_t tree) { return ~places[tree]; },
      [&](int64_t tree) { return scores + trees[tree].first_target; });
}

template <class T>
void TreeScorer<T>::sweep_rows(const Key* keys, int64_t rows, T* scores) const {
  const Scratch<int8_t> bins(tops_.bin_bytes());
  tops_.make_bins(keys, std::ssize(trees_.inputs), rows, bins.data());
  const int64_t targets = trees_.target_count;
  if (trees_.width != 1) {
    for (size_t tree = 0; tree < roots_.size(); ++tree) sweep_tree(tree, keys, bins.data(), rows, scores, targets);
    return;
  }
  // A tree that has one target adds to a column of the scores, so columns are kept contiguous.
  const int64_t stride = round_up(rows, kAlignment);
  const Scratch<T> columns(targets * stride);
  std::fill_n(columns.data(), targets * stride, 0);
  for (size_t tree = 0; tree < roots_.size(); ++tree)
    sweep_tree(tree, keys, bins.data(), rows, columns.data() + trees_.trees[tree].first_target * stride, 1);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t target = 0; target < targets; ++target)
      scores[row * targets + target] = columns.data()[target * stride + row];
  }
}

template <class T>
void TreeScorer<T>::sweep_tree(size_t index, const Key* keys, const int8_t* bins, int64_t rows, T* scores,
                               int64_t row_stride) const {
  alignas(kAlignment) std::array<uint8_t, kSweepRows> exits;
  tops_.sweep(index, bins, rows, exits.data());
  const auto scores_of = [=](int64_t row) { return scores + row * row_stride; };

  if (const Place* onward = tops_.places_of_exits(index)) {
    std::array<Place, kSweepRows> places;
    for (int64_t row = 0; row < rows; ++row) places[row] = onward[exits[row]];
    trees_.walk(std::span(places).first(rows), keys, std::ssize(trees_.inputs));
    return count_votes(trees_, rows, [&](int64_t row) { return ~places[row]; }, scores_of);
  }
  const int64_t first_leaf = trees_.trees[index].first_leaf;
  if constexpr (std::same_as<T, float>) {
    // With narrow vectors the lookup is no quicker than the loop, and SSE2 has no byte shuffle at all.
    if (trees_.width == 1 && kernels().lanes >= 8) {
      return kernels().add_leaf_weights(&trees_.weights[first_leaf], trees_.trees[index].leaf_count, exits.data(), rows,
                                        scores);
    }
  }
  count_votes(trees_, rows, [&](int64_t row) { return first_leaf + exits[row]; }, scores_of);
}

template class TreeScorer<float>;
template class TreeScorer<double>;

}  // namespace ortolan
