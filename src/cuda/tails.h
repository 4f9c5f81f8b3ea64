// What follows a product goes into the product's own kernel if all of it can, and otherwise into one generated kernel.
#pragma once

#include "cuda/queue.h"

namespace ortolan::cuda {

/// Whether `view`, broadcast to `shape`, has those strides wherever they matter.
bool has_strides(const View& view, const Shape& shape, const Strides& wanted);

/// activation(product + bias), with a residual added before or after the activation. Any of the three may be left out.
struct PlainTail {
  Ending ending(float factor = 1) const;

  const View* bias = nullptr;      // Contiguous along the columns, and the same for every row.
  const View* residual = nullptr;  // Contiguous along the columns, with evenly spaced rows.
  int64_t residual_stride = 0;
  bool residual_comes_last = false;
  std::optional<Function> activation;
};

struct SplitTail {
  /// `product`, and then the rest.
  Launch after(Launch product) const;

  PlainTail fused;
  Launch rest;  // It works on the output in place. Null if there is nothing to do.
};

SplitTail split_tail(Queue& queue, const Tail& tail, const View& out, size_t column_axis,
                     FunctionRef<bool(const PlainTail&)> can_fuse);

/// As SplitTail::rest, for all of it.
Launch unfused_tail(Queue& queue, const Tail& tail, const View& out);

}  // namespace ortolan::cuda
