// The elementwise engine: a chain of float32 functions, run on blocks small enough to stay in L1.
#pragma once

#include <span>
#include <vector>

#include "kernels/kernels.h"
#include "kernels/loops.h"

namespace ortolan {

struct Instruction {
  Function function;
  int a;
  int b;  // Equal to `a` for a function of one operand.
};

/// Registers are numbered from the inputs on, each instruction writing a new one. The last is the result.
struct Program {
  int input_count = 0;
  std::vector<Instruction> code;

  /// Returns the new instruction's register.
  int append(Function function, int a, int b) {
    code.push_back({function, a, b});
    return result();
  }
  int append(Function function, int a) { return append(function, a, a); }

  /// Appends `other`, reading its inputs from `arguments`. Returns the register of its result.
  int call(const Program& other, std::span<const int> arguments);

  int result() const { return input_count + static_cast<int>(code.size()) - 1; }
  double cycles_per_element() const;

  /// Inputs may have any strides, and may be `out` itself.
  void run(std::span<const Operand> inputs, const Block& out) const;

  /// On whole tensors: `loops` holds the output, then the inputs. Other numbers than float32 are cast on the way.
  void run(Threads threads, const Loops& loops) const;
};

inline Operand at(const Operand& matrix, int64_t row, int64_t column) {
  return {matrix.data + row * matrix.row_stride + column * matrix.column_stride, matrix.row_stride,
          matrix.column_stride};
}

inline Operand operand_of(const Block& block) {
  return {block.data, block.row_stride, 1};
}

}  // namespace ortolan
