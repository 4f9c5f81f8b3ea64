#pragma once

#include "graph/accelerator.h"

namespace ortolan {

/// Null for the CPU. Throws with what is missing.
std::shared_ptr<const Accelerator> open_accelerator(const Options& options);

Tensor uninitialized_on(const Accelerator& accelerator, DataType type, const Shape& shape);

/// Dense copies of a tensor, which may be on either side.
Tensor copy_to_device(const Accelerator& accelerator, const Tensor& tensor);
Tensor copy_to_host(const Accelerator& accelerator, const Tensor& tensor);

/// A copy of a weight that lies in `order`.
Tensor upload_in_order(const Accelerator& accelerator, const Tensor& weight, DataType type, const Axes& order);

}  // namespace ortolan
