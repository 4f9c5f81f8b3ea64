// What follows a product goes into the library's own call if all of it can, and otherwise into one generated kernel.
#pragma once

#include "cuda/queue.h"

namespace ortolan::cuda {

/// relu(product + bias + residual), with any of the three left out.
struct PlainTail {
  const View* bias = nullptr;      // Contiguous along the columns, and the same for every row.
  const View* residual = nullptr;  // With the strides of the output.
  bool has_relu = false;
};

std::optional<PlainTail> as_plain_tail(const Tail& tail, const View& out, size_t column_axis);

/// Applies it to `out` in place.
Launch launch_for(Queue& queue, const Tail& tail, const View& out);

}  // namespace ortolan::cuda
