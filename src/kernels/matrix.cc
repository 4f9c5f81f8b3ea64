#include "kernels/matrix.h"

#include "base/integers.h"
#include "kernels/copy.h"

namespace ortolan {
namespace {

// The slice of a panel that all of a block's row tiles pass over before the next is fetched.
constexpr int64_t kDeepestSlice = 512;

// A block's slice of A stays in L2 while the panels stream by. More rows would reuse each panel better, and evict it.
constexpr int64_t kMostBlockRows = 144;
constexpr int64_t kMostBlockColumns = 256;

int64_t padded(int64_t columns) {
  return round_up(columns, kernels().lanes);
}

/// A range of k: `taps` whole taps, or a part of one.
struct Slice {
  int64_t tap;
  int64_t taps;
  int64_t k;
  int64_t depth;
};

}  // namespace

int64_t Panels::size(int64_t depth, int64_t columns) {
  return round_up(depth * padded(columns), kLineFloats);
}

int64_t Panels::row_stride(int64_t column) const {
  const int64_t width = kernels().panel_width;
  return columns - column >= width ? width : padded(columns - column);
}

void Panels::pack(const Operand& matrix, int64_t first, int64_t last) const {
  for (int64_t column = first; column < last; column += kernels().panel_width) {
    const int64_t width = std::min(kernels().panel_width, columns - column);
    float* panel = at(0, column);
    if (width != padded(width)) std::fill_n(panel, depth * padded(width), 0.0f);
    const Operand source = ortolan::at(matrix, 0, column - first);
    const Block target{panel, padded(width), depth, width};
    if (source.column_stride == 1) {
      kernels().elementwise({Opcode::Identity}, source, source, target);
    } else {
      copy_matrix(source, target);
    }
  }
}

void multiply_block(const LeftRows& a, const Panels& b, const Destination& out, const BlockRange& block) {
  const Kernels& simd = kernels();
  const bool is_shallow = b.depth <= kDeepestSlice;
  const int64_t slice_depth = a.depth <= kDeepestSlice ? a.depth : even_piece(a.depth, kDeepestSlice, 4);
  const int64_t slice_taps = is_shallow ? a.taps.count : even_piece(a.taps.count, kDeepestSlice / a.depth);
  const int64_t last_column = block.column + block.columns;

  for (Slice slice{0, slice_taps, 0, slice_depth};;) {
    Slice next{slice.tap, slice.taps, slice.k + slice.depth, 0};
    if (next.k == a.depth)
      next = {slice.tap + slice.taps, std::min(slice_taps, a.taps.count - slice.tap - slice.taps), 0, 0};
    next.depth = std::min(slice_depth, a.depth - next.k);
    const bool is_last = next.tap == a.taps.count;
    const int64_t first_k = slice.tap * a.depth + slice.k;

    PanelProduct product;
    product.a = a.data;
    product.a_stride = a.stride;
    product.taps = {a.taps.pixels + slice.tap * a.taps.stride, a.taps.stride, slice.taps, a.taps.offset + slice.k};
    product.depth = slice.depth;
    product.accumulates = first_k > 0;
    for (int64_t column = block.column; column < last_column; column += simd.panel_width) {
      const int64_t next_column = column + simd.panel_width;
      product.panel = b.at(first_k, column);
      if (next_column < last_column) {
        product.upcoming = b.at(first_k, next_column);
      } else if (!is_last) {
        product.upcoming = b.at(next.tap * a.depth + next.k, block.column);
      } else {
        product.upcoming = b.at(0, next_column < b.columns ? next_column : 0);
      }
      product.out = out.block(block.row, block.rows, column, std::min(simd.panel_width, last_column - column));
      product.finish = is_last ? out.finish_at(block.row, column) : Finish{};
      simd.multiply_panel(product);
    }
    if (is_last) break;
    slice = next;
  }
  out.complete(block.row, block.rows, block.column, block.columns);
}

void for_each_block(Threads threads, int64_t count, int64_t rows, int64_t depth, int64_t columns,
                    FunctionRef<void(int64_t, const BlockRange&)> compute) {
  if (count == 0 || rows == 0 || columns == 0) return;
  const int64_t panel_width = kernels().panel_width;
  // With very few rows the time goes into reading B, which costs as much as a few rows more.
  const double work = static_cast<double>(count) * static_cast<double>(rows + 3) * static_cast<double>(padded(columns));
  threads = threads.for_cycles(cycles_of_products(work * static_cast<double>(depth + 8)));

  // Threads split the larger of A and B, so that each reads only its own part of that one.
  const bool splits_columns = columns > rows;
  int64_t down = ceil_div(rows, kMostBlockRows);
  int64_t across = ceil_div(columns, kMostBlockColumns);
  if (threads.size() > 1) {
    constexpr int64_t kBlocksPerThread = 4;
    constexpr int64_t kFewestRows = 4 * kTileRows;
    const int64_t wanted = ceil_div(threads.size() * kBlocksPerThread, count);
    const auto cut_columns = [&] {
      across = std::clamp(ceil_div(wanted, down), across, ceil_div(columns, panel_width));
    };
    if (splits_columns) cut_columns();
    down = std::clamp(ceil_div(wanted, across), down, ceil_div(rows, kFewestRows));
    cut_columns();
  }

  threads.for_each(count * down * across, [&](int64_t task) {
    const int64_t index = task % (down * across);
    const auto [row, last_row] = share(splits_columns ? index % down : index / across, down, rows, kTileRows);
    const auto [column, last_column] =
        share(splits_columns ? index / down : index % across, across, columns, panel_width);
    compute(task / (down * across), {row, last_row - row, column, last_column - column});
  });
}

void multiply(Threads threads, const float* a, int64_t a_stride, const Panels& b, const Destination& out) {
  for_each_block(threads, 1, out.rows(), b.depth, b.columns, [&](int64_t, const BlockRange& block) {
    multiply_block(LeftRows::plain(a + block.row * a_stride, a_stride, b.depth), b, out, block);
  });
}

double cycles_of_products(double multiply_adds) {
  constexpr double kFmaUnits = 2;
  return multiply_adds / (kFmaUnits * static_cast<double>(kernels().lanes));
}

}  // namespace ortolan
