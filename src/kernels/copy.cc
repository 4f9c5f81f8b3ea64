#include "kernels/copy.h"

#include <cstring>

#include "base/types.h"

namespace ortolan {
namespace {

template <class T>
void copy_patch(const Lane& to, const Lane& from, int64_t rows, int64_t columns) {
  if constexpr (sizeof(T) == sizeof(float)) {
    if (to.column_stride == 1 && from.row_stride == 1 && from.column_stride > 1) {
      return kernels().transpose(from.row<float>(0), from.column_stride,
                                 {to.row<float>(0), to.row_stride, rows, columns});
    }
  }
  constexpr int64_t kWorthACall = 8;
  if (columns < kWorthACall && rows > columns) {
    const auto turned = [](const Lane& lane) { return Lane{lane.data, lane.column_stride, lane.row_stride}; };
    return copy_patch<T>(turned(to), turned(from), columns, rows);
  }
  for (int64_t row = 0; row < rows; ++row) {
    T* out = to.row<T>(row);
    const T* in = from.row<T>(row);
    if (to.column_stride == 1 && from.column_stride == 1 && columns >= kWorthACall) {
      std::copy_n(in, columns, out);
    } else if (to.column_stride == 1 && from.column_stride == 0) {
      std::fill_n(out, columns, *in);
    } else {
      const int64_t out_step = to.column_stride;
      const int64_t in_step = from.column_stride;
      for (int64_t column = 0; column < columns; ++column) out[column * out_step] = in[column * in_step];
    }
  }
}

}  // namespace

void Copy::operator()(Threads threads) const {
  loops_.for_each_patch(threads, static_cast<double>(size_of(type_)) / 4, [&](const Patch& patch) {
    copy_lane(type_, patch.arrays[0], patch.arrays[1], patch.rows, patch.columns);
  });
}

Tensor dense_copy(const Tensor& tensor, Threads threads) {
  Tensor copy = Tensor::uninitialized(tensor.type(), tensor.shape());
  Copy(view_of(copy), view_of(tensor))(threads);
  return copy;
}

void copy_lane(DataType type, const Lane& to, const Lane& from, int64_t rows, int64_t columns) {
  visit_width(type, [&]<class T>() { copy_patch<T>(to, from, rows, columns); });
}

void copy_matrix(const Operand& from, const Block& to) {
  const Lane source{reinterpret_cast<std::byte*>(const_cast<float*>(from.data)), from.row_stride, from.column_stride};
  copy_patch<float>({reinterpret_cast<std::byte*>(to.data), to.row_stride, 1}, source, to.rows, to.columns);
}

}  // namespace ortolan
