// The matrix engine: C = A B, with B packed into panels and A read in place, from rows or through a sliding window.
#pragma once

#include "base/memory.h"
#include "base/threads.h"
#include "kernels/destination.h"

namespace ortolan {

/// A right-hand matrix, cut into panels as wide as the register tile, each holding its rows one after another.
struct Panels {
  float* data;
  int64_t depth;
  int64_t columns;

  /// The floats that a packed matrix takes: always whole cache lines.
  static int64_t size(int64_t depth, int64_t columns);

  /// Fills in columns [first, last) from `matrix`, which starts at column `first`, a multiple of the panel width.
  void pack(const Operand& matrix, int64_t first, int64_t last) const;
  void pack(const Operand& matrix) const { pack(matrix, 0, columns); }

  /// The panel that starts at `column`, from row `k` on.
  float* at(int64_t k, int64_t column) const { return data + column * depth + k * row_stride(column); }
  int64_t row_stride(int64_t column) const;
};

/// The left-hand rows of one block: either plain, or `taps.count` runs of `depth` elements each.
struct LeftRows {
  static LeftRows plain(const float* data, int64_t stride, int64_t depth) {
    return {data, stride, {nullptr, 0, 1, 0}, depth};
  }
  static LeftRows windowed(const Taps& taps, int64_t depth) { return {nullptr, 0, taps, depth}; }

  const float* data;
  int64_t stride;
  Taps taps;
  int64_t depth;
};

/// A block of the result, computed by one thread.
struct BlockRange {
  int64_t row;
  int64_t rows;
  int64_t column;  // A multiple of the panel width.
  int64_t columns;
};

/// Computes one block, epilogue included. `a` starts at the block's first row.
void multiply_block(const LeftRows& a, const Panels& b, const Destination& out, const BlockRange& block);

/// Cuts `count` products of rows x depth x columns into blocks that suit the caches, and shares them among threads.
void for_each_block(Threads threads, int64_t count, int64_t rows, int64_t depth, int64_t columns,
                    FunctionRef<void(int64_t product, const BlockRange&)> compute);

/// A whole product with plain rows.
void multiply(Threads threads, const float* a, int64_t a_stride, const Panels& b, const Destination& out);

/// For the types that the engine lacks: `out += a b` on dense matrices.
template <class T>
void multiply_add_plainly(const T* a, const T* b, int64_t rows, int64_t depth, int64_t columns, T* __restrict out) {
  constexpr int64_t kStrip = 256;  // A square of B this wide stays in L2.
  for (int64_t first_k = 0; first_k < depth; first_k += kStrip) {
    for (int64_t first = 0; first < columns; first += kStrip) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t k = first_k; k < std::min(depth, first_k + kStrip); ++k) {
          const T factor = a[row * depth + k];
          for (int64_t i = first; i < std::min(columns, first + kStrip); ++i)
            out[row * columns + i] += factor * b[k * columns + i];
        }
      }
    }
  }
}

/// About how long a core takes over that many multiply-adds.
double cycles_of_products(double multiply_adds);

}  // namespace ortolan
