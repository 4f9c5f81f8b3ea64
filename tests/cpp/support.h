#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>

#include "base/fail.h"
#include "base/memory.h"
#include "base/view.h"

namespace ortolan {

/// Seeded, so that a failure can be repeated.
class Random {
 public:
  explicit Random(int seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) { return std::uniform_int_distribution<int64_t>(low, high)(engine_); }
  bool coin() { return between(0, 1) == 1; }
  int64_t one_of(std::initializer_list<int64_t> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  std::vector<float> floats(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(engine_);
    return values;
  }

  Axes order(size_t rank) {
    Axes axes = row_major_order(rank);
    std::ranges::shuffle(axes, engine_);
    return axes;
  }

 private:
  std::mt19937 engine_;
};

/// Random floats that lie in a given order.
class Array {
 public:
  Array(Random& random, const Shape& shape, const Axes& order)
      : values_(random.floats(element_count(shape))),
        view_{nullptr, DataType::Float32, shape, dense_strides(shape, order)} {
    values_.reserve(1);  // Like the engine's own tensors, an empty one has an address.
    view_.data = reinterpret_cast<std::byte*>(values_.data());
  }
  Array(Random& random, const Shape& shape) : Array(random, shape, row_major_order(shape.size())) {}

  const View& view() const { return view_; }
  std::vector<float>& values() { return values_; }

  float& at(const Shape& index) const {
    int64_t offset = 0;
    for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * view_.strides[axis];
    return view_.as<float>()[offset];
  }

 private:
  std::vector<float> values_;
  View view_;
};

inline Shape index_in(const Shape& shape, int64_t number) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; number /= shape[axis]) index[axis] = number % shape[axis];
  return index;
}

/// Each result is within `tolerance` of its reference, or they are the same infinity, or both are NaN.
inline testing::AssertionResult all_near(const std::vector<float>& results, const std::vector<double>& references,
                                         double tolerance) {
  if (results.size() != references.size()) return testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < results.size(); ++i) {
    const bool are_nan = std::isnan(results[i]) && std::isnan(references[i]);
    if (!are_nan && results[i] != references[i] && !(std::fabs(results[i] - references[i]) <= tolerance)) {
      return testing::AssertionFailure() << "element " << i << " is " << results[i] << ", not " << references[i];
    }
  }
  return testing::AssertionSuccess();
}

inline bool same_bits(const std::vector<float>& a, const std::vector<float>& b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof(float)) == 0);
}

/// The rounding of a float32 sum of `terms` products of numbers up to 1, with a wide margin for chance.
inline double sum_tolerance(int64_t terms) {
  return 3e-7 * static_cast<double>(terms + 8);
}

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace ortolan
