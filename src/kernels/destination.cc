#include "kernels/destination.h"

namespace ortolan {

Epilogue::Epilogue(const Program& program, const Strides& column_strides, bool takes_factor) {
  int sum = 0;  // The register that the kernels' result stands for.
  auto next = program.code.begin();
  const auto is_read_later = [&] {
    return std::any_of(next + 1, program.code.end(),
                       [&](const auto& later) { return later.a == sum || later.b == sum; });
  };
  for (; next != program.code.end() && !clamp && (next->a == sum || next->b == sum) && !is_read_later(); ++next) {
    const int other = next->a == sum ? next->b : next->a;
    const Opcode opcode = next->function.opcode;
    const int64_t stride = other != 0 && other < program.input_count ? column_strides[other] : -1;
    if (opcode == Opcode::Mul && takes_factor && sum == 0 && (stride == 0 || stride == 1)) {
      factor = other;
    } else if (opcode == Opcode::Add && stride == 1 && addends.size() < Finish::kMostAddends) {
      addends.push_back(other);
    } else if (opcode == Opcode::Clamp) {
      clamp = next->function;
    } else {
      break;
    }
    sum = program.input_count + static_cast<int>(next - program.code.begin());
  }

  const auto taken = static_cast<int>(next - program.code.begin());
  const auto renumber = [&](int old) { return old == sum ? 0 : old < program.input_count ? old : old - taken; };
  rest.input_count = program.input_count;
  for (; next != program.code.end(); ++next) rest.append(next->function, renumber(next->a), renumber(next->b));
}

Destination::Destination(const Block& out, const Epilogue& epilogue, std::span<const Operand> inputs) : out_(out) {
  if (epilogue.factor) factors_ = inputs[*epilogue.factor - 1];
  for (const int input : epilogue.addends) finish_.addends[finish_.addend_count++] = inputs[input - 1];
  if (epilogue.clamp) {
    finish_.clamps = true;
    finish_.low = epilogue.clamp->alpha;
    finish_.high = epilogue.clamp->beta;
  }
  if (!epilogue.rest.code.empty()) {
    rest_ = &epilogue.rest;
    inputs_ = {inputs.begin(), inputs.end()};
  }
}

void Destination::complete(int64_t row, int64_t rows, int64_t column, int64_t columns) const {
  if (rest_ == nullptr) return;
  const Block sums = block(row, rows, column, columns);
  SmallVector<Operand> inputs{operand_of(sums)};
  for (const Operand& input : inputs_) inputs.push_back(at(input, row, column));
  rest_->run(inputs, sums);
}

void Destination::finish(int64_t row, int64_t rows, int64_t column, int64_t columns) const {
  const Block sums = block(row, rows, column, columns);
  if (finish_.addend_count > 0 || finish_.clamps)
    kernels().scale_and_finish(operand_of(sums), factors_at(row, column), finish_at(row, column), sums);
  complete(row, rows, column, columns);
}

Destination Destination::part(int64_t row, int64_t rows, int64_t column, int64_t columns) const {
  Destination part = *this;
  part.out_ = block(row, rows, column, columns);
  part.factors_ = factors_at(row, column);
  part.finish_ = finish_at(row, column);
  for (Operand& input : part.inputs_) input = at(input, row, column);
  return part;
}

}  // namespace ortolan
