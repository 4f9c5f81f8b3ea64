#include "base/view.h"

#include <cstdlib>

#include "base/fail.h"

namespace ortolan {

View view_of(const Tensor& tensor) {
  auto* data = static_cast<std::byte*>(const_cast<void*>(tensor.data()));
  return {data, tensor.type(), tensor.shape(), tensor.strides()};
}

int64_t element_count(const Shape& shape, size_t first, size_t last) {
  int64_t count = 1;
  for (size_t axis = first; axis < std::min(last, shape.size()); ++axis) count *= shape[axis];
  return count;
}

size_t checked_byte_count(DataType type, const Shape& shape) {
  // Far above any memory, and far enough below 2^63 that sums of sizes and offsets cannot overflow.
  constexpr int64_t kMostElements = int64_t{1} << 48;
  int64_t extent = 1;  // An empty axis counts as 1, since the other axes still have strides.
  for (const int64_t size : shape) {
    if (size < 0) {
      fail(ErrorKind::InvalidArgument, "shape {} has a negative size; a free dimension needs its real size", shape);
    }
    if (__builtin_mul_overflow(extent, std::max<int64_t>(size, 1), &extent) || extent > kMostElements) {
      fail(ErrorKind::OutOfMemory, "{}{} is too large for any memory", type, shape);
    }
  }
  return element_count(shape) * size_of(type);
}

Axes row_major_order(size_t rank) {
  Axes order;
  for (size_t axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

Axes order_with_innermost(size_t rank, size_t axis) {
  Axes order = row_major_order(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

Axes memory_order(const View& view) {
  Axes places;
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != 0) places.push_back(axis);
  }
  Axes sorted = places;
  std::sort(sorted.begin(), sorted.end(), [&](size_t a, size_t b) {
    return std::pair(std::abs(view.strides[b]), a) < std::pair(std::abs(view.strides[a]), b);
  });
  Axes order = row_major_order(view.rank());
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

Strides dense_strides(const Shape& shape) {
  return dense_strides(shape, row_major_order(shape.size()));
}

Strides dense_strides(const Shape& shape, const Axes& order) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= std::max<int64_t>(shape[order[i]], 1);
  }
  return strides;
}

bool is_dense(const Shape& shape, const Strides& strides, const Axes& order) {
  int64_t expected = 1;
  for (size_t i = order.size(); i-- > 0;) {
    const size_t axis = order[i];
    if (shape[axis] != 1 && strides[axis] != expected) return element_count(shape) == 0;
    expected *= shape[axis];
  }
  return true;
}

std::optional<int64_t> row_stride(const Shape& shape, const Strides& strides, const Axes& order) {
  if (order.empty() || element_count(shape) == 0) return 0;
  int64_t stride = 0;
  int64_t rows = 1;
  for (size_t i = order.size() - 1; i-- > 0;) {
    const size_t axis = order[i];
    if (shape[axis] == 1) continue;
    if (rows == 1) stride = strides[axis];
    if (strides[axis] != stride * rows) return std::nullopt;
    rows *= shape[axis];
  }
  return stride;
}

Strides broadcast_strides(const View& view, const Shape& shape) {
  Strides strides(shape.size(), 0);
  const size_t added_axes = shape.size() - view.rank();
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] != 1) strides[added_axes + axis] = view.strides[axis];
  }
  return strides;
}

std::optional<Strides> reshape_strides(const View& view, const Shape& shape) {
  if (element_count(shape) <= 1) return dense_strides(shape);

  // From the innermost axis out, new axes are carved from runs of old axes that are evenly spaced.
  Strides strides(shape.size(), 1);
  size_t old_axis = view.rank();
  int64_t run_length = 1;
  int64_t run_stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (run_length % shape[axis] != 0) {
      --old_axis;
      if (view.shape[old_axis] == 1) continue;
      if (run_length == 1) run_stride = view.strides[old_axis];
      if (view.strides[old_axis] != run_stride * run_length) return std::nullopt;
      run_length *= view.shape[old_axis];
    }
    strides[axis] = run_stride;
    run_stride *= shape[axis];
    run_length /= shape[axis];
  }
  return strides;
}

MergedAxes merge_axes(const Shape& shape, std::span<const Strides> strides, const Axes& order) {
  MergedAxes merged{{}, SmallVector<Strides, 4>(strides.size())};
  for (const size_t axis : order) {
    const int64_t size = shape[axis];
    if (size == 1) continue;
    bool merges = !merged.shape.empty();
    for (size_t i = 0; merges && i < strides.size(); ++i) merges = merged.strides[i].back() == strides[i][axis] * size;
    if (!merges) {
      merged.shape.push_back(1);
      for (Strides& own : merged.strides) own.push_back(0);
    }
    merged.shape.back() *= size;
    for (size_t i = 0; i < strides.size(); ++i) merged.strides[i].back() = strides[i][axis];
  }
  return merged;
}

}  // namespace ortolan
