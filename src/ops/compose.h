// The vocabulary of compositions. Sizes are int64 lists, so they fold away if they are known and work if they are not.
#pragma once

#include "graph/builder.h"

namespace ortolan {

Expr operator+(const Argument& a, const Argument& b);
Expr operator-(const Argument& a, const Argument& b);
Expr operator*(const Argument& a, const Argument& b);
Expr operator/(const Argument& a, const Argument& b);

/// `x + optional`, or `x` if that is omitted.
Expr plus(const Expr& x, const Expr& optional);

Expr less(const Argument& a, const Argument& b);
Expr where(const Expr& condition, const Argument& a, const Argument& b);

/// A scalar constant.
Expr number(Builder& builder, DataType type, double value);

/// A part of a list of sizes: a number, some numbers, or an int64 list.
class Size {
 public:
  Size(int64_t number) : argument_(Ints{number}) {}
  Size(const Ints& numbers) : argument_(numbers) {}
  Size(const Expr& list) : argument_(list) {}

  const Argument& argument() const { return argument_; }

 private:
  Argument argument_;
};

using Sizes = std::vector<Size>;

inline constexpr int64_t kToTheEnd = INT64_MAX;

Expr list_of(Builder& builder, const Sizes& sizes);
Expr shape_of(const Expr& x, int64_t first = 0, int64_t last = kToTheEnd);

/// A list of one size.
Expr size_along(const Expr& x, int64_t axis);

/// The numbers of the axes of `x` from `first` on.
Expr axes_from(const Expr& x, int64_t first);

/// 0, 1, and so on: as many as the one element of `count`.
Expr iota(const Expr& count);

Expr filled(const Expr& shape, DataType type, double value);

/// A size of 0 is just that, and -1 is inferred.
Expr reshape(const Expr& x, const Sizes& sizes);
Expr transpose(const Expr& x, const Ints& order);
Expr unsqueeze(const Expr& x, const Ints& axes);
Expr squeeze(const Expr& x, const Ints& axes);
Expr slice(const Expr& x, int64_t axis, const Size& start, const Size& end, int64_t step = 1);
Expr concat(const Arguments& parts, int64_t axis);
Expr gather(const Argument& x, const Argument& indices, int64_t axis = 0);

/// Element `index` along `axis`, without that axis.
Expr select(const Expr& x, int64_t axis, int64_t index);

/// A list, shaped to broadcast along that axis of `x`.
Expr along_axis(const Expr& list, const Expr& x, int64_t axis);

/// As float64, unless it is of floats already.
Expr as_real(const Expr& x);

}  // namespace ortolan
