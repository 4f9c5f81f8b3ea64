#include "cuda/tilings.h"

#include <cmath>

#include "base/types.h"
#include "cuda/kernel_call.h"

namespace ortolan::cuda {
namespace {

// Times are in cycles, and rates for one multiprocessor. They are estimates from an H100's peak rates and latencies.

/// What a block's step takes of a multiprocessor, and how much longer its warps then wait.
struct StepCost {
  double per_sum;
  double per_line;
  double waiting;
};

double real(int64_t count) {
  return static_cast<double>(count);
}

double cycles_to_move(const Gpu& gpu, const View& view) {
  constexpr double kBytesPerCycle = 11;
  return real(element_count(view.shape)) * static_cast<double>(size_of(view.type)) / kBytesPerCycle /
         gpu.multiprocessors();
}

double memory_cycles(const Gpu& gpu, const TileTask& task) {
  return cycles_to_move(gpu, task.image) + cycles_to_move(gpu, task.out);
}

/// How many blocks a multiprocessor runs at once.
int64_t residents(const Gpu& gpu, const Tiling& tiling, int64_t steps) {
  const int64_t by_registers = tiling.rows * tiling.columns > 64 * 64 ? 3 : 6;
  return std::clamp<int64_t>(gpu.most_shared_bytes() / tiling.shared_bytes(steps, 0), 1, by_registers);
}

double own_cycles(const Queue& queue, const TileTask& task, const Tiling& tiling) {
  constexpr double kLaunch = 2000;
  constexpr double kFirstLoadAndLastStore = 1500;
  constexpr double kEndingPerSum = 0.1;
  constexpr double kCluster = 1200;
  constexpr double kPerPart = 100;
  const Gpu& gpu = queue.gpu();
  const bool splits = queue.splits(task.out.type, task.convolution.accuracy);
  const StepCost step = splits ? StepCost{0.085, 2.5, 200} : StepCost{0.014, 2, 80};
  const int64_t tiles = ceil_div(task.rows(), tiling.rows) * ceil_div(task.out.shape[1], tiling.columns);
  const int64_t turns = ceil_div(tiles * tiling.parts, gpu.multiprocessors());
  const int64_t steps = ceil_div(task.steps(), tiling.parts);

  const double sums = tiling.rows * tiling.columns;
  const double busy =
      real(steps) * (sums * step.per_sum + (tiling.rows + tiling.columns) * step.per_line) + sums * kEndingPerSum;
  const double waiting = kFirstLoadAndLastStore + real(steps) * step.waiting;
  const double blocks = real(turns) * busy + real(ceil_div(turns, residents(gpu, tiling, steps))) * waiting;
  const double joining = tiling.parts > 1 ? kCluster + kPerPart * real(tiling.parts) : 0;
  return kLaunch + std::max(blocks, memory_cycles(gpu, task)) + joining;
}

double library_cycles(const Gpu& gpu, const TileTask& task) {
  constexpr double kShortestProduct = 7000;
  constexpr double kShortestConvolution = 10000;
  constexpr double kShortestPass = 3500;
  constexpr double kStepPerSum = 0.029;
  constexpr int64_t kNarrowestTile = 64;
  const auto pass_over = [&](const View& view) { return kShortestPass + 2 * cycles_to_move(gpu, view); };
  const double sums = real(task.rows()) * real(round_up(task.out.shape[1], kNarrowestTile));
  const double product =
      std::max(sums * real(task.steps()) * kStepPerSum / gpu.multiprocessors(), memory_cycles(gpu, task));

  // cuBLASLt can add but not activate. cuDNN does neither, and needs a dense image.
  const auto only_adds = [](const Instruction& each) {
    return each.function.opcode == Opcode::Add || each.function.opcode == Opcode::Identity;
  };
  const bool is_fused = std::ranges::all_of(task.convolution.tail.program.code, only_adds);
  if (task.is_product) return kShortestProduct + product + (is_fused ? 0 : pass_over(task.out));
  const bool needs_copy = !is_dense(task.image.shape, task.image.strides, order_with_innermost(4, 1));
  return kShortestConvolution + product + pass_over(task.out) + (needs_copy ? pass_over(task.image) : 0);
}

}  // namespace

int64_t Tiling::shared_bytes(int64_t steps, size_t bytes_per_residual) const {
  const int64_t operands = std::min<int64_t>(stages, steps) * (rows + columns) * padded_line(kStepBytes);
  const size_t line = line_of_sums(columns) * sizeof(float) + columns * bytes_per_residual;
  return std::max(operands, static_cast<int64_t>(rows * line));
}

std::vector<Tiling> tilings_for(const Queue& queue, const TileTask& task) {
  const int64_t columns = task.out.shape[1];
  if (task.is_scattered()) return {columns <= 32 ? Tiling{64, 32, 4, 2} : Tiling{64, 64, 2, 2}};
  std::vector<Tiling> tilings{{32, 32, 2, 4}, {128, 32, 4, 3}};
  if (columns > 32) tilings.insert(tilings.end(), {{64, 64, 2, 3}, {128, 64, 2, 3}});
  std::erase_if(tilings, [&](const Tiling& tiling) {
    return tiling.shared_bytes(tiling.stages, sizeof(float)) > queue.gpu().most_shared_bytes();
  });
  return tilings;
}

std::optional<Tiling> best_tiling(const Queue& queue, const TileTask& task) {
  const bool library_may_win = !task.is_scattered() && !queue.splits(task.out.type, task.convolution.accuracy);
  double fewest = library_may_win ? library_cycles(queue.gpu(), task) : INFINITY;
  std::optional<Tiling> best;
  for (Tiling tiling : tilings_for(queue, task)) {
    for (; tiling.parts <= std::min(kLargestCluster, task.steps()); ++tiling.parts) {
      const double cycles = own_cycles(queue, task, tiling);
      if (cycles >= fewest) continue;
      fewest = cycles;
      best = tiling;
    }
  }
  return best;
}

}  // namespace ortolan::cuda
