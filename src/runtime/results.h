// Handing a run's results to the caller, in tensors of their own or in the caller's.
#pragma once

#include <ortolan/model.h>

#include "base/threads.h"
#include "graph/accelerator.h"

namespace ortolan {

/// Whether a run may write straight into `destination` while it reads `inputs`. Throws if it can take no result.
/// It may be the very input that `updated` numbers, but must not overlap any other.
bool can_write_directly(const NamedTensor& destination, std::span<const Tensor* const> inputs,
                        std::optional<size_t> updated, Device device);

struct Delivery {
  /// Copies an output that is an input, a weight, a view, or the same value as another.
  void detach(Tensor& output) const;

  /// Has `destination` hold `result`: in new memory if `destination` is empty, and otherwise in the memory that that
  /// has.
  void deliver(const Tensor& result, NamedTensor& destination) const;

  Threads threads;
  const Accelerator* accelerator;
  bool prefers_device;
};

}  // namespace ortolan
