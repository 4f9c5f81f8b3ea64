#pragma once

#include "graph/builder.h"

namespace ortolan {

/// An operator that makes or reads sequences, maps or optionals.
class CollectionOperator : public ImmediateOperator {
 public:
  bool takes_collections() const final { return true; }
  bool is_foldable() const final { return false; }
};

/// What is true of both `a` and `b`, which have one type.
TensorInfo common_info(const TensorInfo& a, const TensorInfo& b);

/// The same with its sizes forgotten, and only the rank kept.
TensorInfo with_free_sizes(const TensorInfo& info);

TensorInfo sequence_of(const TensorInfo& item);

/// The same tensor with other sizes, strides and start. It keeps the elements alive.
Tensor part_of(const Tensor& tensor, size_t axis, int64_t start, int64_t count, bool keeps_axis);

/// Joins tensors along an axis that they have or, if `stacks`, along a new one.
Tensor join_tensors(std::span<const Tensor> parts, int64_t axis, bool stacks, Threads threads);

}  // namespace ortolan
