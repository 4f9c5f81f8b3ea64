#pragma once

#include <unordered_map>

#include "graph/builder.h"

namespace ortolan {

/// Finds strings or numbers in a list. Numbers are found by value, and NaN finds NaN.
class KeyIndex {
 public:
  explicit KeyIndex(const Tensor& keys);

  /// Whether elements of `type` can be looked up.
  bool accepts(DataType type) const {
    return !is_collection(type) && (type == DataType::String) == (key_type_ == DataType::String);
  }

  /// The place of each element of a dense tensor among the keys; their count for one that is not there.
  Tensor places_of(const Tensor& values) const;

 private:
  /// Each number as an int64 that is equal only for equal keys.
  Ints codes_of(const Tensor& numbers) const;

  DataType key_type_;
  int64_t count_;
  std::unordered_map<std::string, int64_t> strings_;
  std::unordered_map<int64_t, int64_t> numbers_;
};

/// The same as a node.
Expr place_among(const Tensor& keys, const Expr& x, bool refuses_others = false);

}  // namespace ortolan
