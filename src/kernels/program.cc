#include "kernels/program.h"

#include "base/integers.h"
#include "base/memory.h"
#include "kernels/copy.h"

namespace ortolan {
namespace {

bool is_gathered(const Operand& operand) {
  return operand.column_stride != 0 && operand.column_stride != 1;
}

/// Runs on a piece of which each register fits in `capacity` floats of `storage`.
void run_piece(const Program& program, SmallVector<Operand, 16>& registers, const Block& out, float* storage,
               int64_t capacity) {
  const auto next_register = [&] {
    return Block{std::exchange(storage, storage + capacity), out.columns, out.rows, out.columns};
  };
  for (Operand& input : registers) {
    if (!is_gathered(input)) continue;
    const Block gathered = next_register();
    copy_matrix(input, gathered);
    input = operand_of(gathered);
  }
  for (const Instruction& instruction : program.code) {
    const Block result = &instruction == &program.code.back() ? out : next_register();
    kernels().elementwise(instruction.function, registers[instruction.a], registers[instruction.b], result);
    registers.push_back(operand_of(result));
  }
}

}  // namespace

int Program::call(const Program& other, std::span<const int> arguments) {
  std::vector<int> registers(arguments.begin(), arguments.end());
  for (const auto& [function, a, b] : other.code) registers.push_back(append(function, registers[a], registers[b]));
  return registers.back();
}

double Program::cycles_per_element() const {
  double cycles = 0.25;
  for (const Instruction& instruction : code) {
    const Opcode opcode = instruction.function.opcode;
    cycles += opcode == Opcode::Pow ? 20 : opcode >= Opcode::Sigmoid ? 1 : 0.125;
  }
  return cycles;
}

void Program::run(std::span<const Operand> inputs, const Block& out) const {
  const int64_t temporaries = std::ssize(code) - 1 + std::ranges::count_if(inputs, is_gathered);
  if (temporaries == 0) return kernels().elementwise(code[0].function, inputs[code[0].a], inputs[code[0].b], out);

  constexpr int64_t kCapacity = 1024;
  const Scratch<float> storage(temporaries * kCapacity);
  const int64_t piece_columns = std::min(out.columns, kCapacity);
  const int64_t piece_rows = kCapacity / std::max<int64_t>(piece_columns, 1);
  SmallVector<Operand, 16> registers;
  for (int64_t row = 0; row < out.rows; row += piece_rows) {
    for (int64_t column = 0; column < out.columns; column += piece_columns) {
      registers.resize(0);
      for (const Operand& input : inputs) registers.push_back(at(input, row, column));
      const Block piece{out.data + row * out.row_stride + column, out.row_stride, std::min(piece_rows, out.rows - row),
                        std::min(piece_columns, out.columns - column)};
      run_piece(*this, registers, piece, storage.data(), kCapacity);
    }
  }
}

void Program::run(Threads threads, const Loops& loops) const {
  loops.for_each_patch(threads, cycles_per_element(), [&](const Patch& patch) {
    SmallVector<Operand> inputs;
    for (const Lane& lane : std::span(patch.arrays).subspan(1)) {
      inputs.push_back({lane.row<float>(0), lane.row_stride, lane.column_stride});
    }
    const Lane& out = patch.arrays[0];
    if (out.column_stride == 1) return run(inputs, {out.row<float>(0), out.row_stride, patch.rows, patch.columns});

    const Scratch<float> dense(patch.rows * patch.columns);
    run(inputs, {dense.data(), patch.columns, patch.rows, patch.columns});
    const Lane results{reinterpret_cast<std::byte*>(dense.data()), patch.columns, 1};
    copy_lane(DataType::Float32, out, results, patch.rows, patch.columns);
  });
}

}  // namespace ortolan
