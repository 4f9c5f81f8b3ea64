#pragma once

#include "ops/compose.h"

namespace ortolan {

/// For a scale and a zero point that broadcast to `x` as they are. The zero point may be omitted; the result is
/// float32.
Expr dequantize(const Expr& x, const Expr& scale, const Expr& zero_point);

/// The way back, from `steps`, which is already divided by the scale.
Expr requantize(const Expr& steps, const Expr& zero_point, DataType type);

/// The exact int32 products of 8-bit tensors less their zero points, each of which is one number, or one for each row
/// of A or column of B.
Expr integer_matmul(const Expr& a, const Expr& a_zero_point, const Expr& b, const Expr& b_zero_point);

/// Spreads bytes that hold several numbers, lowest bits first, along the last axis.
Expr unpacked(const Expr& bytes, int64_t bits);

/// DequantizeLinear makes 8-bit weights into a constant with this as its `read_data`. An integer product takes the
/// levels from it, so the floats exist only if something else reads them.
struct QuantizedWeights {
  Tensor operator()() const;

  std::function<Tensor()> read_levels;
  DataType type;
  Tensor scales;  // A single one, or a list along `axis`, like the zero points.
  Tensor zero_points;
  size_t axis;
};

}  // namespace ortolan
