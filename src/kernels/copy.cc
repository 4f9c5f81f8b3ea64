#include "kernels/copy.h"

#include <cstring>

#include "base/types.h"

namespace ortolan {
namespace {

constexpr int64_t kByteTile = 8;

/// Each word is a row. Blocks of 1, 2 and then 4 bytes trade places across the diagonal.
void transpose_byte_tile(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride) {
  std::array<uint64_t, kByteTile> rows{};
  for (int64_t row = 0; row < kByteTile; ++row) std::memcpy(&rows[row], from + row * from_stride, kByteTile);
  const auto trade = [&](int size, uint64_t low_blocks) {
    for (int row = 0; row < kByteTile; ++row) {
      if ((row & size) != 0) continue;
      const uint64_t difference = (rows[row] >> 8 * size ^ rows[row + size]) & low_blocks;
      rows[row] ^= difference << 8 * size;
      rows[row + size] ^= difference;
    }
  };
  trade(1, 0x00ff00ff00ff00ff);
  trade(2, 0x0000ffff0000ffff);
  trade(4, 0x00000000ffffffff);
  for (int64_t row = 0; row < kByteTile; ++row) std::memcpy(to + row * to_stride, &rows[row], kByteTile);
}

/// The last tiles overlap those before them.
void transpose_bytes(const Lane to, const Lane from, int64_t rows, int64_t columns) {
  for (int64_t next_column = 0; next_column < columns; next_column += kByteTile) {
    const int64_t column = std::min(next_column, columns - kByteTile);
    for (int64_t next_row = 0; next_row < rows; next_row += kByteTile) {
      const int64_t row = std::min(next_row, rows - kByteTile);
      transpose_byte_tile(from.data + column * from.column_stride + row, from.column_stride,
                          to.data + row * to.row_stride + column, to.row_stride);
    }
  }
}

template <class T>
void copy_patch(const Lane& to, const Lane& from, int64_t rows, int64_t columns) {
  if (to.column_stride == 1 && from.row_stride == 1 && from.column_stride > 1) {
    if (sizeof(T) == sizeof(float))
      return kernels().transpose(from.row<float>(0), from.column_stride,
                                 {to.row<float>(0), to.row_stride, rows, columns});
    if (sizeof(T) == 1 && std::min(rows, columns) >= kByteTile) return transpose_bytes(to, from, rows, columns);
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
