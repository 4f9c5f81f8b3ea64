// What gathers and scatters share: from indices to places in memory.
#pragma once

#include "graph/binder.h"

namespace ortolan {

/// `position` is the index's own place among the indices, for the message.
inline int64_t resolve_index(int64_t index, int64_t size, int64_t position) {
  if (index < -size || index >= size) [[unlikely]] {
    fail(ErrorKind::Computation, "index {}, at position {} of the indices, is outside [{}, {}]", index, position, -size,
         size - 1);
  }
  return index < 0 ? index + size : index;
}

/// Input 1 as dense int64.
const View& dense_indices(Binder& binder);

/// ONNX's Gather, on a device.
void add_gather_task(Binder& binder, const View& out, const View& data, size_t axis, const View& indices);

/// Throws unless input 1 can give an index along `axis` for each of some elements of input 0.
void check_element_indices(const Inputs& node, size_t axis);

/// Calls `visit(number, offset)` for each element of rows [first, last) of `indices`, with its place in `data`.
template <class Visit>
void for_each_indexed_element(const View& data, size_t axis, const View& indices, int64_t first, int64_t last,
                              const Visit& visit) {
  Strides strides = data.strides;
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  const int64_t size = data.shape[axis];
  const int64_t length = indices.shape.back();
  const int64_t step = strides.back();
  const int64_t* given = indices.as<int64_t>();
  for (int64_t row = first; row < last; ++row) {
    const int64_t start = offset_of(row, indices.shape, strides, indices.rank() - 1);
    for (int64_t i = 0, at = row * length; i < length; ++i, ++at)
      visit(at, start + i * step + resolve_index(given[at], size, at) * axis_stride);
  }
}

/// The shape of the slices of input 0 that the tuples of input 1 choose; absent while the tuples' length is unknown.
std::optional<Dims> shape_of_slices(const Inputs& node, size_t batch_rank);

/// Where in `data` the slice that tuple number `tuple` chooses starts, within its batch.
inline int64_t offset_of_slice(const View& data, size_t batch_rank, const View& indices, int64_t tuple) {
  const int64_t length = indices.shape.back();
  int64_t offset = 0;
  for (int64_t i = 0, at = tuple * length; i < length; ++i, ++at) {
    offset += resolve_index(indices.as<int64_t>()[at], data.shape[batch_rank + i], at) * data.strides[batch_rank + i];
  }
  return offset;
}

}  // namespace ortolan
