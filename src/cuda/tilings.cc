#include "cuda/tilings.h"

#include "base/types.h"
#include "cuda/kernel_call.h"

namespace ortolan::cuda {
namespace {

// Times are in cycles, and rates for one multiprocessor.
constexpr double kMemoryBytesPerCycle = 11;

double real(int64_t count) {
  return static_cast<double>(count);
}

double bytes_of(const View& view) {
  return real(element_count(view.shape)) * real(static_cast<int64_t>(size_of(view.type)));
}

double own_cycles(const Queue& queue, const TileTask& task, const Tiling& tiling) {
  const int64_t multiprocessors = queue.gpu().multiprocessors();
  const int64_t blocks =
      ceil_div(task.rows(), tiling.rows) * ceil_div(task.out.shape[1], tiling.columns) * tiling.parts;
  const int64_t steps = ceil_div(task.steps(), tiling.parts);
  const int64_t turns = ceil_div(blocks, multiprocessors);
  const int64_t residents = std::clamp<int64_t>(queue.gpu().most_shared_bytes() / tiling.shared_bytes(steps, 0), 1,
                                                8192 * 3 / std::max(4096, tiling.rows * tiling.columns) + 1);
  const double area = tiling.rows * tiling.columns;
  const double edge = tiling.rows + tiling.columns;
  const bool splits = queue.splits(task.out.type, task.convolution.accuracy);
  const double step = splits ? area * 0.085 + edge * 2.5 : area * 0.014 + edge * 2;
  const double busy = real(turns) * (real(steps) * step + area * 0.1);
  const double waiting = real(ceil_div(turns, residents)) * (1500 + real(steps) * (splits ? 200 : 80));
  const double memory = (bytes_of(task.image) + bytes_of(task.out)) / kMemoryBytesPerCycle / real(multiprocessors);
  return 2000 + std::max(busy + waiting, memory) + (tiling.parts > 1 ? 1200 + 100 * real(tiling.parts) : 0);
}

double library_cycles(const Queue& queue, const TileTask& task) {
  const double multiprocessors = queue.gpu().multiprocessors();
  const ConvolutionTask& given = task.convolution;
  const auto pass_over = [&](const View& view) {
    return 3500 + 2 * bytes_of(view) / kMemoryBytesPerCycle / multiprocessors;
  };
  const double arithmetic =
      real(task.rows() * round_up(task.out.shape[1], 64) * task.steps()) * 64 / 2200 / multiprocessors;
  const double memory = (bytes_of(task.image) + bytes_of(task.out)) / kMemoryBytesPerCycle / multiprocessors;
  const bool fuses = task.is_product && given.tail.program.code.size() == given.tail.operands.size();
  const bool is_dense_image = task.is_product || is_dense(task.image.shape, task.image.strides, {0, 2, 3, 1});
  return (task.is_product ? 7000 : 10000) + std::max(arithmetic, memory) + (fuses ? 0 : pass_over(task.out)) +
         (is_dense_image ? 0 : pass_over(task.image));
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
  double fewest = library_may_win ? library_cycles(queue, task) : INFINITY;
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
