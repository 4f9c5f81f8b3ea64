#pragma once

#include <nanobind/nanobind.h>
#include <ortolan/ortolan.h>

namespace ortolan::python {

/// What stands in NumPy's place for a tensor on a GPU.
struct GpuArray {
  Tensor tensor;
};

void define_gpu_arrays(nanobind::module_& module);

}  // namespace ortolan::python
