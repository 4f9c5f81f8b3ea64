#pragma once

#include <ortolan/ortolan.h>

namespace ortolan::cli {

struct Difference {
  /// The largest of |got - wanted| / (|wanted| + the mean of |wanted|). It is infinite where types, shapes, strings,
  /// integers of over 8 bits, truth values or the places of NaN differ.
  double error = 0;
  std::string where;  // Empty if they are equal.
};

Difference compare(const Tensor& got, const Tensor& wanted);

bool has_nan(const Tensor& tensor);

}  // namespace ortolan::cli
