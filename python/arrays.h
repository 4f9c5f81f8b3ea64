// Between NumPy arrays and tensors, without copying. NumPy's own C interface is used because it costs a tenth of what
// the buffer protocol or DLPack does, which matters to models that run in microseconds.
#pragma once

#include <nanobind/nanobind.h>
#include <ortolan/ortolan.h>

namespace ortolan::python {

void import_numpy();

/// A feed as a tensor that reads the array in place.
struct BorrowedTensor {
  Tensor tensor;
  nanobind::object array;  // Must outlive `tensor`.
};

/// Lists and Python numbers take the type of `port`, if there is one; arrays keep their own.
BorrowedTensor borrow(nanobind::handle feed, const std::string& name, const Port* port);

/// An array that owns the elements of a dense tensor.
nanobind::object to_array(const Tensor& tensor);

}  // namespace ortolan::python
