// A right-hand matrix that is used often enough to be packed for the quickest method.
#pragma once

#include "kernels/staged_product.h"

namespace ortolan {

/// How a product may round.
enum class Accuracy {
  Direct,    // As a sum of products does, so whole numbers stay exact.
  Float32,   // About as little, but in any way.
  BFloat16,  // Its operands may be rounded to that type.
};

class RightMatrix {
 public:
  RightMatrix(Accuracy accuracy, int64_t depth, int64_t columns, PanelSource source, Allocator allocate);
  RightMatrix(Accuracy accuracy, const Operand& matrix, int64_t depth, int64_t columns, Allocator allocate);

  bool is_staged() const { return staged_.has_value(); }

  /// For profiles.
  const char* method() const { return is_paired() ? "paired" : staged_ ? "bfloat16" : "direct"; }

  /// Whether a row gives the same bits wherever a block starts.
  bool has_independent_rows() const { return !is_paired(); }

  /// If the accuracy is direct.
  const Panels& plain() const { return plain_; }

  /// Computes one block, epilogue included. `a` starts at the block's first row. Unless the rounding is direct, a
  /// window's runs must be whole cache lines.
  void multiply_block(const LeftRows& a, const Destination& out, const BlockRange& block) const;

  void multiply(Threads threads, LeftSource a, const Destination& out) const;
  void multiply_rows(Threads threads, const float* a, int64_t a_stride, const Destination& out) const;

 private:
  bool is_paired() const { return staged_ && staged_->is_paired(); }

  Panels plain_;
  Memory memory_;
  std::optional<StagedPanels> staged_;
};

}  // namespace ortolan
