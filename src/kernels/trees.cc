#include "kernels/trees.h"

#include <algorithm>
#include <numeric>

#include "base/memory.h"
#include "kernels/kernels.h"

namespace ortolan {
namespace {

/// All walks take one step at a time, so that their loads overlap. Those that arrive are dropped in a pass of its own:
/// loads would otherwise wait to learn where each survivor is stored, which makes a step three times slower.
template <bool HasBitTests, class Branch, class Key>
void walk_in_step(const Branch* branches, std::span<int32_t> results, const Key* keys, int64_t key_stride) {
  const Kernels& simd = kernels();
  int64_t count = std::ssize(results);
  const Scratch<int32_t> lists(2 * (count + simd.lanes));
  int32_t* places = lists.data();
  int32_t* walks = places + count + simd.lanes;
  std::ranges::copy(results, places);
  std::iota(walks, walks + count, 0);
  while ((count = simd.drop_arrived_walks(places, walks, count)) > 0) {
    for (int64_t i = 0; i < count; ++i) {
      const Branch& branch = branches[places[i]];
      const int64_t walk = walks[i];
      const Key key = keys[walk * key_stride + branch.input];
      const Key all_if_ordered = HasBitTests ? Key{branch.tests_bits} - 1 : ~Key{0};
      const bool passes = (key & (branch.operand | all_if_ordered)) > (branch.operand & all_if_ordered);
      results[walk] = places[i] = branch.next[passes];
    }
  }
}

template <class Key, size_t Count>
Key bit_of_category(const std::array<Key, Count>& categories, Key key) {
  // From a table, since only newer processors have a vector shift with a count for each lane.
  static constexpr auto kBits = [] {
    std::array<Key, Count> bits{};
    for (size_t index = 0; index < Count; ++index) bits[index] = Key{1} << index;
    return bits;
  }();
  Key found = 0;
  for (size_t index = 0; index < Count; ++index) found |= kBits[index] & -Key{categories[index] == key};
  return found;
}

}  // namespace

template <class T>
void Trees<T>::make_keys(const T* row, Key* keys) const {
  for (const Input& input : inputs) {
    const Key key = tree_key(row[input.feature], input.of_nan);
    *keys++ = input.categories == kNoCategories ? key : bit_of_category(categories[input.categories], key);
  }
}

template <class T>
void Trees<T>::walk(std::span<Place> places, const Key* keys, int64_t key_stride) const {
  if (categories.empty()) return walk_in_step<false>(branches.data(), places, keys, key_stride);
  walk_in_step<true>(branches.data(), places, keys, key_stride);
}

template struct Trees<float>;
template struct Trees<double>;

}  // namespace ortolan
