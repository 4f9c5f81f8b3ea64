#include "kernels/tree_tops.h"

#include <algorithm>

namespace ortolan {
namespace {

constexpr int32_t kMostExits = 256;
constexpr size_t kCutsPerColumn = 255;

// Each level of a top doubles its cost and saves one step of the walk, and beyond six that no longer pays.
constexpr int32_t kBranchesAboveAWalk = 63;

/// See KeyBinning.
template <class Unsigned>
constexpr Unsigned flipped(Unsigned value) {
  return value ^ std::rotr(Unsigned{1}, 1);
}

template <class Tree>
int32_t branches_in_top(const Tree& tree) {
  if (tree.has_joins) return 0;
  return tree.leaf_count <= kMostExits ? tree.branch_count : kBranchesAboveAWalk;
}

void bin_keys(const KeyBinning<uint32_t>& binning) {
  kernels().bin_narrow_keys(binning);
}

void bin_keys(const KeyBinning<uint64_t>& binning) {
  kernels().bin_wide_keys(binning);
}

}  // namespace

template <class T>
TreeTops<T>::TreeTops(const Trees<T>& trees) {
  std::vector<Binning> binnings(trees.inputs.size());
  size_t branch_count = 0;
  for (const auto& tree : trees.trees) {
    for (int32_t index = 0; index < branches_in_top(tree); ++index, ++branch_count) {
      const auto& branch = trees.branches[tree.root + index];
      binnings[branch.input].thresholds.push_back(branch.operand);
    }
  }
  for (int32_t input = 0; input < std::ssize(binnings); ++input)
    add_columns(input, trees.inputs[input].categories != Trees<T>::kNoCategories, binnings[input]);
  steps_.reserve(branch_count);
  for (const auto& tree : trees.trees) add_top(trees, tree, binnings);
}

template <class T>
void TreeTops<T>::add_columns(int32_t input, bool has_categories, Binning& binning) {
  std::vector<Key>& thresholds = binning.thresholds;
  std::ranges::sort(thresholds);
  thresholds.erase(std::unique(thresholds.begin(), thresholds.end()), thresholds.end());
  binning.first_column = columns_.size();
  if (has_categories) {
    const size_t bits = thresholds.empty() ? 0 : std::bit_width(thresholds.back());
    for (size_t bit = 0; bit < bits; bit += 8) columns_.push_back({input, 0, bit});
    return;
  }
  for (size_t first = 0; first < thresholds.size(); first += kCutsPerColumn) {
    const size_t count = std::min(kCutsPerColumn, thresholds.size() - first);
    const auto groups = static_cast<int32_t>(count / kLookupGroup + 1);
    const auto add_cut = [&](size_t rank) {
      cuts_.push_back(flipped(rank < count ? thresholds[first + rank] : Trees<T>::kHighestKey));
    };
    columns_.push_back({input, groups, cuts_.size()});
    for (int64_t rank = 0; rank < groups * kLookupGroup; ++rank) add_cut(rank);
    for (int64_t group = 1; groups > 1 && group <= kLookupGroup; ++group) add_cut(group * kLookupGroup - 1);
  }
}

/// A row stands at the exit that it would take if it failed all further tests, so only a pass moves it.
template <class T>
void TreeTops<T>::add_top(const Trees<T>& trees, const Trees<T>::Tree& tree, std::span<const Binning> binnings) {
  const int32_t count = branches_in_top(tree);
  Top top{.first_step = steps_.size(), .first_place = places_.size(), .is_whole = count == tree.branch_count};
  top.is_whole &= tree.leaf_count <= kMostExits;
  std::vector<std::array<uint8_t, 2>> exits(count);
  const auto exit_of = [&](Place place) -> uint8_t {
    if (place >= 0 && place < tree.root + count) return exits[place - tree.root][0];
    if (top.is_whole) return ~place - tree.first_leaf;
    places_.push_back(place);
    return places_.size() - 1 - top.first_place;
  };
  for (int32_t index = count; index-- > 0;) {
    const auto& next = trees.branches[tree.root + index].next;
    exits[index] = {exit_of(next[0]), exit_of(next[1])};
  }
  top.start = exit_of(tree.root);
  for (int32_t index = 0; index < count; ++index) {
    const auto& branch = trees.branches[tree.root + index];
    add_steps(branch, binnings[branch.input], exits[index][0], exits[index][1]);
    top.has_masks |= branch.tests_bits != 0;
  }
  top.last_step = steps_.size();
  tops_.push_back(top);
}

template <class T>
void TreeTops<T>::add_steps(const Trees<T>::Branch& branch, const Binning& binning, uint8_t from, uint8_t to) {
  const auto add = [&](size_t column, size_t mask, size_t limit) {
    steps_.push_back({static_cast<uint32_t>(binning.first_column + column), static_cast<int8_t>(mask),
                      static_cast<int8_t>(flipped<uint8_t>(limit) & mask), from, to});
  };
  if (!branch.tests_bits) {
    const size_t rank = std::ranges::lower_bound(binning.thresholds, branch.operand) - binning.thresholds.begin();
    return add(rank / kCutsPerColumn, 0xFF, rank % kCutsPerColumn);
  }
  for (size_t byte = 0; byte < Trees<T>::kCategoriesPerInput / 8; ++byte) {
    const size_t mask = branch.operand >> 8 * byte & 0xFF;
    if (mask != 0) add(byte, mask, 0);
  }
}

template <class T>
void TreeTops<T>::make_bins(const Key* keys, int64_t key_stride, int64_t rows, int8_t* bins) const {
  for (const auto [input, groups, first] : columns_) {
    if (groups > 0) {
      const Key* cuts = &cuts_[first];
      bin_keys({cuts, groups > 1 ? cuts + groups * kLookupGroup : nullptr, keys + input, key_stride, rows, bins});
    } else {
      for (int64_t row = 0; row < rows; ++row)
        bins[row] = static_cast<int8_t>(flipped<uint8_t>(keys[row * key_stride + input] >> first));
    }
    bins += kSweepRows;
  }
}

template <class T>
void TreeTops<T>::sweep(size_t tree, const int8_t* bins, int64_t rows, uint8_t* exits) const {
  const Top& top = tops_[tree];
  kernels().sweep_tree(
      {steps_.data() + top.first_step, steps_.data() + top.last_step, top.has_masks, top.start, bins, rows, exits});
}

template class TreeTops<float>;
template class TreeTops<double>;

}  // namespace ortolan
