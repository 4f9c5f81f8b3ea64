#include "kernels/right_matrix.h"

namespace ortolan {
namespace {

/// Whether staging a row costs less than it saves.
bool repays_pairing(int64_t depth, int64_t columns) {
  return depth >= 48 && columns >= 64;
}

}  // namespace

RightMatrix::RightMatrix(Accuracy accuracy, int64_t depth, int64_t columns, PanelSource source, Allocator allocate)
    : plain_{nullptr, depth, columns} {
  if (accuracy == Accuracy::BFloat16 && bfloat16_kernels() != nullptr && std::min(depth, columns) >= kLineFloats) {
    staged_ = StagedPanels::in_bfloat16(depth, columns, source, allocate);
  } else if (accuracy != Accuracy::Direct && pairing_pays() && repays_pairing(depth, columns)) {
    // If the matrix is refused, its memory serves for the plain panels, which are smaller.
    staged_ = StagedPanels::paired(depth, columns, source, [&](size_t bytes) { return memory_ = allocate(bytes); });
  }
  if (staged_) return;
  if (memory_ == nullptr) memory_ = allocate(Panels::size(depth, columns) * sizeof(float));
  plain_.data = reinterpret_cast<float*>(memory_.get());
  for (int64_t column = 0; column < columns; column += kernels().panel_width)
    source({column, std::min(column + kernels().panel_width, columns)}, plain_.at(0, column));
}

RightMatrix::RightMatrix(Accuracy accuracy, const Operand& matrix, int64_t depth, int64_t columns, Allocator allocate)
    : RightMatrix(
          accuracy, depth, columns,
          [&](Interval some, float* panel) {
            Panels{panel, depth, some.last - some.first}.pack(at(matrix, 0, some.first));
          },
          allocate) {}

void RightMatrix::multiply_block(const LeftRows& a, const Destination& out, const BlockRange& block) const {
  staged_ ? staged_->multiply_block(a, out, block) : ortolan::multiply_block(a, plain_, out, block);
}

void RightMatrix::multiply(Threads threads, LeftSource a, const Destination& out) const {
  if (staged_) return staged_->multiply(threads, a, out);
  for_each_block(threads, 1, out.rows(), plain_.depth, plain_.columns, [&](int64_t, const BlockRange& block) {
    a({block.row, block.row + block.rows}, [&](const LeftRows& left) { multiply_block(left, out, block); });
  });
}

void RightMatrix::multiply_rows(Threads threads, const float* a, int64_t a_stride, const Destination& out) const {
  multiply(
      threads,
      [&](Interval rows, const auto& use) { use(LeftRows::plain(a + rows.first * a_stride, a_stride, plain_.depth)); },
      out);
}

}  // namespace ortolan
