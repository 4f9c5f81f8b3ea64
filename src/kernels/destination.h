// Where a matrix product or a convolution leaves its sums, and what is done to them before they leave the cache.
#pragma once

#include "kernels/program.h"

namespace ortolan {

/// A program whose input 0 is a product, split into the part that kernels do in registers and the rest.
struct Epilogue {
  Epilogue() = default;

  /// `column_strides` are those that the program's inputs will have. Only kernels on integers take a factor.
  Epilogue(const Program& program, const Strides& column_strides, bool takes_factor = false);

  std::optional<int> factor;  // An input number, like the addends.
  SmallVector<int, Finish::kMostAddends> addends;
  std::optional<Function> clamp;
  Program rest;  // Its input 0 is the sum after the addends and the clamp.
};

/// A matrix of results. For a convolution, its rows are pixels and its columns are channels.
class Destination {
 public:
  explicit Destination(const Block& out) : out_(out) {}

  /// `inputs` are the epilogue's inputs from 1 on, each the size of `out`.
  Destination(const Block& out, const Epilogue& epilogue, std::span<const Operand> inputs);

  int64_t rows() const { return out_.rows; }
  int64_t columns() const { return out_.columns; }

  Block block(int64_t row, int64_t rows, int64_t column, int64_t columns) const {
    return {out_.data + row * out_.row_stride + column, out_.row_stride, rows, columns};
  }

  /// For a kernel whose block starts at (row, column).
  Finish finish_at(int64_t row, int64_t column) const {
    Finish finish = finish_;
    for (int i = 0; i < finish.addend_count; ++i) finish.addends[i] = at(finish.addends[i], row, column);
    return finish;
  }

  /// What the sums are multiplied by before they are finished.
  Operand factors_at(int64_t row, int64_t column) const { return at(factors_, row, column); }

  /// Runs the rest of the epilogue on a block that the kernels have finished.
  void complete(int64_t row, int64_t rows, int64_t column, int64_t columns) const;

  /// Runs the whole epilogue on a block of plain sums.
  void finish(int64_t row, int64_t rows, int64_t column, int64_t columns) const;

  /// The same matrix from (row, column) on.
  Destination part(int64_t row, int64_t rows, int64_t column, int64_t columns) const;

  /// The same matrix, for a caller that will call complete() itself.
  Destination without_rest() const {
    Destination copy = *this;
    copy.rest_ = nullptr;
    return copy;
  }

 private:
  static constexpr float kOne = 1;

  Block out_;
  Operand factors_{&kOne, 0, 0};
  Finish finish_{};
  const Program* rest_ = nullptr;
  SmallVector<Operand> inputs_;
};

}  // namespace ortolan
