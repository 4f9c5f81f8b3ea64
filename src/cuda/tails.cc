#include "cuda/tails.h"

#include <cmath>

namespace ortolan::cuda {
namespace {

bool has_strides(const View& view, const Shape& shape, const Strides& wanted) {
  const Strides strides = broadcast_strides(view, shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != wanted[axis]) return false;
  }
  return true;
}

}  // namespace

std::optional<PlainTail> as_plain_tail(const Tail& tail, const View& out, size_t column_axis) {
  Strides of_bias(out.rank(), 0);
  of_bias[column_axis] = 1;
  PlainTail plain;
  int result = 0;
  int next = tail.program.input_count;
  for (const auto& [function, a, b] : tail.program.code) {
    if (plain.has_relu || (a != result && b != result)) return std::nullopt;
    const int other = a == result ? b : a;
    const bool adds_operand = function.opcode == Opcode::Add && other > 0 && other < tail.program.input_count;
    const View* addend = adds_operand ? tail.operands[other - 1] : nullptr;
    if (function.opcode == Opcode::Clamp && function.alpha == 0 && function.beta == INFINITY) {
      plain.has_relu = true;
    } else if (addend != nullptr && plain.bias == nullptr && has_strides(*addend, out.shape, of_bias)) {
      plain.bias = addend;
    } else if (addend != nullptr && plain.residual == nullptr && has_strides(*addend, out.shape, out.strides)) {
      plain.residual = addend;
    } else {
      return std::nullopt;
    }
    result = next++;
  }
  return plain;
}

Launch launch_for(Queue& queue, const Tail& tail, const View& out) {
  if (tail.program.code.empty()) return [] {};
  Views inputs = tail.operands;
  inputs.insert(0, &out);
  return launch_for(queue, ProgramTask{tail.program, &out, inputs});
}

}  // namespace ortolan::cuda
