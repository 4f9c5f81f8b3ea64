#include "kernels/program.h"

#include "base/integers.h"
#include "base/memory.h"
#include "kernels/conversion.h"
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

/// Runs a program in one pass if it is a product of two inputs, plus a third, and perhaps a clamp: a batch norm.
bool run_if_affine(const Program& program, std::span<const Operand> inputs, const Block& out) {
  const std::vector<Instruction>& code = program.code;
  const int product = program.input_count;
  const bool clamps = code.size() == 3 && code[2].function.opcode == Opcode::Clamp && code[2].a == product + 1;
  if ((code.size() != 2 && !clamps) || code[0].function.opcode != Opcode::Mul ||
      code[1].function.opcode != Opcode::Add || code[1].a != product || code[1].b >= product)
    return false;
  const Operand& x = inputs[code[0].a];
  const Operand& factors = inputs[code[0].b];
  const Operand& addend = inputs[code[1].b];
  if (x.column_stride != 1 || is_gathered(factors) || addend.column_stride != 1) return false;
  kernels().scale_and_finish(x, factors, {{addend}, 1, clamps, code.back().function.alpha, code.back().function.beta},
                             out);
  return true;
}

/// A patch of the elements of one array, and room for it as dense float32 and as dense elements of its own type.
struct Staging {
  const Patch& patch;
  const Lane& lane;
  DataType type;
  float* floats;
  std::byte* elements;

  Operand load() const {
    if (type == DataType::Float32) return {lane.row<float>(0), lane.row_stride, lane.column_stride};
    if (!patch.is_dense(lane)) copy_lane(type, {elements, patch.columns, 1}, lane, patch.rows, patch.columns);
    convert_quickly(type, patch.is_dense(lane) ? lane.data : elements, DataType::Float32,
                    reinterpret_cast<std::byte*>(floats), patch.rows * patch.columns);
    return {floats, patch.columns, 1};
  }

  void store() const {
    auto* results = reinterpret_cast<std::byte*>(floats);
    if (type != DataType::Float32) {
      std::byte* converted = patch.is_dense(lane) ? lane.data : elements;
      convert_quickly(DataType::Float32, results, type, converted, patch.rows * patch.columns);
      results = converted;
    }
    if (results != lane.data) copy_lane(type, lane, {results, patch.columns, 1}, patch.rows, patch.columns);
  }
};

void run_staged(const Program& program, const Loops& loops, const Patch& patch) {
  const int64_t count = patch.rows * patch.columns;
  const Scratch<float> floats(std::ssize(patch.arrays) * count);
  const Scratch<std::byte> elements(count * static_cast<int64_t>(sizeof(int64_t)));
  const auto staging = [&](size_t index) {
    return Staging{patch, patch.arrays[index], loops.type(index), floats.data() + index * count, elements.data()};
  };
  SmallVector<Operand> inputs;
  for (size_t index = 1; index < patch.arrays.size(); ++index) inputs.push_back(staging(index).load());

  const Lane& out = patch.arrays[0];
  if (loops.type(0) == DataType::Float32 && out.column_stride == 1) {
    return program.run(inputs, {out.row<float>(0), out.row_stride, patch.rows, patch.columns});
  }
  program.run(inputs, {floats.data(), patch.columns, patch.rows, patch.columns});
  staging(0).store();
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
  const auto is_one_run = [&](const Operand& input) { return input.row_stride == out.columns * input.column_stride; };
  if (out.rows > 1 && out.row_stride == out.columns && std::ranges::all_of(inputs, is_one_run))
    return run(inputs, {out.data, 0, 1, out.rows * out.columns});
  if (temporaries == 0) return kernels().elementwise(code[0].function, inputs[code[0].a], inputs[code[0].b], out);
  if (run_if_affine(*this, inputs, out)) return;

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
  loops.for_each_patch(threads, cycles_per_element(), [&](const Patch& patch) { run_staged(*this, loops, patch); });
}

}  // namespace ortolan
