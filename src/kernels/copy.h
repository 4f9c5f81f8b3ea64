#pragma once

#include "kernels/kernels.h"
#include "kernels/loops.h"

namespace ortolan {

/// A copy between two views of one type and any strides, broadcasting the source.
class Copy {
 public:
  Copy(const View& to, const View& from) : type_(to.type), loops_({&to, &from}) {}

  void operator()(Threads threads) const;

 private:
  DataType type_;
  Loops loops_;
};

/// Tensor::clone(), at the speed of the kernels.
Tensor dense_copy(const Tensor& tensor, Threads threads);

/// Copies a matrix of elements of `type` between any strides.
void copy_lane(DataType type, const Lane& to, const Lane& from, int64_t rows, int64_t columns);

/// Gathers a matrix of any strides into contiguous rows.
void copy_matrix(const Operand& from, const Block& to);

}  // namespace ortolan
