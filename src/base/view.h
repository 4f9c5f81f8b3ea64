// Strided arrays, and the arithmetic of shapes and strides.
#pragma once

#include <ortolan/tensor.h>

#include <cstddef>
#include <optional>

namespace ortolan {

/// Axis numbers. As an order in memory, they run from the outermost axis to the innermost.
using Axes = SmallVector<size_t>;

/// What kernels see of a tensor: it owns nothing, and the planner may point it at other memory between runs.
struct View {
  std::byte* data = nullptr;
  DataType type = DataType::Undefined;
  Shape shape;
  Strides strides;

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }

  size_t rank() const { return shape.size(); }
};

using Views = SmallVector<const View*>;

View view_of(const Tensor& tensor);

/// The product of the sizes of axes [first, last).
int64_t element_count(const Shape& shape, size_t first = 0, size_t last = SIZE_MAX);

/// The bytes that a dense tensor needs. Throws if a size is negative or the total is beyond any memory.
size_t checked_byte_count(DataType type, const Shape& shape);

Axes row_major_order(size_t rank);

/// Row-major, but with `axis` innermost: for axis 1, channels-last.
Axes order_with_innermost(size_t rank, size_t axis);

/// The order in which a view's axes lie in memory. Axes of size 1 or stride 0 keep their logical place.
Axes memory_order(const View& view);

Strides dense_strides(const Shape& shape);
Strides dense_strides(const Shape& shape, const Axes& order);

/// Whether the elements lie in `order` without gaps.
bool is_dense(const Shape& shape, const Strides& strides, const Axes& order);

/// With all axes but the last of `order` taken as the rows of a matrix, the distance between rows if it is uniform.
std::optional<int64_t> row_stride(const Shape& shape, const Strides& strides, const Axes& order);

/// Strides that read `view` as if it were broadcast to `shape`.
Strides broadcast_strides(const View& view, const Shape& shape);

/// Strides that read `view`, in row-major order, as `shape`; absent if that needs a copy.
std::optional<Strides> reshape_strides(const View& view, const Shape& shape);

/// The loops that walk several arrays together, outermost first.
struct MergedAxes {
  Shape shape;
  SmallVector<Strides, 4> strides;  // For each array.
};

/// Takes the axes of `shape` that `order` lists, drops those of size 1, and joins neighbours where all strides allow.
MergedAxes merge_axes(const Shape& shape, std::span<const Strides> strides, const Axes& order);

template <class T>
SmallVector<T> permute(const SmallVector<T>& values, const Axes& order) {
  SmallVector<T> permuted;
  for (const size_t axis : order) permuted.push_back(values[axis]);
  return permuted;
}

/// Where element number `index` lies, counting in row-major order over the first `rank` axes.
inline int64_t offset_of(int64_t index, const Shape& shape, const Strides& strides, size_t rank) {
  int64_t offset = 0;
  for (size_t axis = rank; axis-- > 0 && index > 0;) {
    offset += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return offset;
}

}  // namespace ortolan
