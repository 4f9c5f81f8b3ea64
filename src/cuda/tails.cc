#include "cuda/tails.h"

#include "cuda/formulas.h"

namespace ortolan::cuda {
namespace {

std::optional<PlainTail> as_plain_tail(const Tail& tail, const View& out, size_t column_axis) {
  Strides of_bias(out.rank(), 0);
  of_bias[column_axis] = 1;
  const Axes order = order_with_innermost(out.rank(), column_axis);
  PlainTail plain;
  int result = 0;
  int next = tail.program.input_count;
  for (const auto& [function, a, b] : tail.program.code) {
    if (a != result && b != result) return std::nullopt;
    const int other = a == result ? b : a;
    result = next++;
    if (function.opcode == Opcode::Identity) continue;
    if (is_activation(function.opcode) && !plain.activation) {
      plain.activation = function;
      continue;
    }
    if (function.opcode != Opcode::Add || other == 0 || other >= tail.program.input_count) return std::nullopt;
    const View& addend = *tail.operands[other - 1];
    if (addend.type != out.type) return std::nullopt;
    if (plain.bias == nullptr && !plain.activation && has_strides(addend, out.shape, of_bias)) {
      plain.bias = &addend;
      continue;
    }
    const Strides strides = broadcast_strides(addend, out.shape);
    const std::optional<int64_t> stride = row_stride(out.shape, strides, order);
    if (plain.residual != nullptr || !stride || strides[column_axis] != 1) return std::nullopt;
    plain.residual = &addend;
    plain.residual_stride = *stride;
    plain.residual_comes_last = plain.activation.has_value();
  }
  return plain;
}

}  // namespace

bool has_strides(const View& view, const Shape& shape, const Strides& wanted) {
  const Strides strides = broadcast_strides(view, shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != wanted[axis]) return false;
  }
  return true;
}

Ending PlainTail::ending(float factor) const {
  const Function function = activation.value_or(Function{Opcode::Identity});
  return {factor,        static_cast<int>(function.opcode),           function.alpha,
          function.beta, residual != nullptr && !residual_comes_last, residual_comes_last};
}

Launch SplitTail::after(Launch product) const {
  if (!rest) return product;
  return [product = std::move(product), rest = rest] {
    product();
    rest();
  };
}

SplitTail split_tail(Queue& queue, const Tail& tail, const View& out, size_t column_axis,
                     FunctionRef<bool(const PlainTail&)> can_fuse) {
  if (tail.program.code.empty()) return {};
  if (const std::optional<PlainTail> plain = as_plain_tail(tail, out, column_axis); plain && can_fuse(*plain))
    return {*plain, nullptr};
  return {{}, unfused_tail(queue, tail, out)};
}

Launch unfused_tail(Queue& queue, const Tail& tail, const View& out) {
  if (tail.program.code.empty()) return nullptr;
  Views inputs = tail.operands;
  inputs.insert(0, &out);
  return launch_for(queue, ProgramTask{tail.program, &out, inputs});
}

}  // namespace ortolan::cuda
