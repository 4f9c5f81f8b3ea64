// A generated kernel with its arguments.
#pragma once

#include "cuda/queue.h"

namespace ortolan::cuda {

struct KernelCall {
  /// The views, which are broadcast to `shape`, become the first arrays.
  KernelCall(const Views& views, Shape shape, const Axes& order);

  /// `body` is the statements for one `place`; with `row_axes`, for the row that starts there.
  Launch prepare(Queue& queue, const std::string& body) const;

  Views views;
  Shape shape;
  Axes order;
  SmallVector<Strides, 4> strides;  // For each array. Those beyond the views have no memory.
  std::optional<Axes> row_axes;
  std::vector<int64_t> numbers;
  double real = 0;
  void* fault = nullptr;
};

/// As prelude.cuh spells it.
std::string_view type_in_kernels(DataType type);

}  // namespace ortolan::cuda
