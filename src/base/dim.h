// Dimensions that are numbers or expressions over symbols.
//
// A shape rule is written once over Dim. At load its inputs hold symbols, which lets shape arithmetic fold away before
// batch and length are known; at bind they hold numbers, and the same rule costs little more than integer arithmetic.
#pragma once

#include <ortolan/tensor.h>

#include <memory>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "base/integers.h"

namespace ortolan {

class Dim {
 public:
  Dim(int64_t number = 0) : number_(number) {}

  /// A size, so never negative. Symbols are equal only if their ids are.
  static Dim symbol(int id);

  /// A value of which nothing is known, not even that it equals itself. Arithmetic on it stays unknown.
  static Dim unknown();

  bool is_number() const { return !expression_; }
  bool is_unknown() const;
  int64_t number() const { return number_; }

  /// Whether that holds for every value of the symbols.
  bool is_non_negative() const;

  /// Whether `other` being 0 makes this 0.
  bool vanishes_with(const Dim& other) const;

  bool has_coefficients_within(int64_t limit) const;

  void for_each_symbol(FunctionRef<void(int id)> visit) const;
  int64_t evaluate(FunctionRef<int64_t(int id)> symbol_value) const;

  /// Whether the two are equal for every value of the symbols; so false means only "not known to be".
  friend bool operator==(const Dim& a, const Dim& b) {
    return a.is_number() && b.is_number() ? a.number_ == b.number_ : same_expression(a, b);
  }

  // These throw on overflow.
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

  /// `divisor` is positive; if it turns out to be 0, the result means nothing, but nothing fails.
  friend Dim floor_div(const Dim& value, const Dim& divisor);
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);

  /// Whichever of two sizes is not 1. The caller checks that they do not clash.
  friend Dim broadcast(const Dim& a, const Dim& b);

  /// `value`, unless it is 0.
  friend Dim value_or(const Dim& value, const Dim& if_zero);

  /// A canonical spelling, with symbols as s0, s1 and so on.
  friend std::string to_string(const Dim& dim);

 private:
  struct Expression;
  friend struct DimAlgebra;

  static bool same_expression(const Dim& a, const Dim& b);

  int64_t number_;
  std::shared_ptr<const Expression> expression_;
};

using Dims = SmallVector<Dim, 4>;

inline Dim ceil_div(const Dim& value, int64_t divisor) {
  return value.is_number() ? ceil_div(value.number(), divisor) : floor_div(value + (divisor - 1), divisor);
}

/// False only if the two are known to differ.
inline bool may_equal(const Dim& a, const Dim& b) {
  return !a.is_number() || !b.is_number() || a == b;
}

/// False only if `dim` is known to be below `bound`.
inline bool may_reach(const Dim& dim, int64_t bound) {
  return !dim.is_number() || dim.number() >= bound;
}

/// The product of dims [first, last).
Dim product(const Dims& dims, size_t first = 0, size_t last = SIZE_MAX);

bool all_numbers(const Dims& dims);
Shape to_shape(const Dims& numbers);
Dims to_dims(const Shape& shape);

/// For users: what is not a number shows as "?".
std::string to_string(const Dims& dims);

}  // namespace ortolan
