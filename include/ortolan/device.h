// Tensors in a GPU's memory. They are dense, and hold numbers.
#pragma once

#include <ortolan/tensor.h>

namespace ortolan {

/// From "cpu", "cuda" or such as "cuda:1".
ORTOLAN_API Device device_named(std::string_view name);

/// Whether the back end, NVIDIA's driver and its libraries are all there. Starts no GPU, so the process may still fork.
ORTOLAN_API bool is_cuda_installed();

/// Throws with what is missing, unless a model can be loaded on it.
ORTOLAN_API void require_device(Device device);

ORTOLAN_API Tensor uninitialized_on(Device device, DataType type, const Shape& shape);

// Either side may be the host. These first wait for the work in CUDA's default stream, and are complete on return.
ORTOLAN_API Tensor copy_to(Device device, const Tensor& tensor);
ORTOLAN_API void copy_into(Tensor& target, const Tensor& source);

}  // namespace ortolan
