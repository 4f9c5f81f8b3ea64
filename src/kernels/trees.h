// Decision trees in the form that is quickest to evaluate.
//
// A row's features become unsigned keys, so that every test, whatever its comparison and its rule for missing values,
// is either `key > operand` or `key & operand`, and none needs a jump.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace ortolan {

template <class T>
using TreeKey = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

/// Keys are in the order of their numbers, with one for both zeros. They leave room at each end for a NaN's.
template <class T>
TreeKey<T> tree_key(T value, TreeKey<T> of_nan) {
  using Key = TreeKey<T>;
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  const Key bits = std::bit_cast<Key>(value);
  const Key magnitude = bits & ~kSign;
  const Key all_if_negative = -(bits / kSign);
  const Key key = kSign + ((magnitude ^ all_if_negative) - all_if_negative);
  const Key all_if_nan = -Key{magnitude > std::bit_cast<Key>(std::numeric_limits<T>::infinity())};
  return key ^ ((key ^ of_nan) & all_if_nan);
}

enum class TreeTotal { Average, Sum, Min, Max };

template <class T>
struct Trees {
  using Key = TreeKey<T>;

  /// Either a branch's index or the complement of a leaf's.
  using Place = int32_t;

  static constexpr Key kHighestKey = ~Key{0};
  static constexpr int kCategoriesPerInput = 32;
  static constexpr int32_t kNoCategories = -1;

  /// One of a row's keys. With categories, it has just the bit of the one that the feature's own key equals, if any.
  struct Input {
    int32_t feature;
    int32_t categories;
    Key of_nan;
  };

  struct Branch {
    Key operand;
    uint32_t input : 31;
    uint32_t tests_bits : 1;
    std::array<Place, 2> next;  // If the test fails, and if it passes.
  };

  /// Its branches and its leaves are consecutive, level by level.
  struct Tree {
    Place root;
    int32_t branch_count;
    int32_t first_leaf;
    int32_t leaf_count;
    int32_t first_target;
    bool has_joins;  // Other than from a chain of tests that pass to one place, each failing to the next.
  };

  struct Vote {
    int32_t target;
    T weight;
  };

  void make_keys(const T* row, Key* keys) const;

  /// Takes each place down to its leaf. Walk i reads the keys at `keys + i * key_stride`.
  void walk(std::span<Place> places, const Key* keys, int64_t key_stride) const;

  std::vector<Input> inputs;
  std::vector<std::array<Key, kCategoriesPerInput>> categories;
  std::vector<Branch> branches;
  std::vector<Tree> trees;

  /// Each leaf adds `width` weights to the targets from its tree's first on. With a width of 0, it has votes instead.
  int64_t width = 0;
  std::vector<T> weights;  // With kLookupGroup more, for kernels to read past the end.
  std::vector<int32_t> vote_starts{0};
  std::vector<Vote> votes;

  int64_t target_count = 0;
  TreeTotal total = TreeTotal::Sum;
};

}  // namespace ortolan
