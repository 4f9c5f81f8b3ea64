// Reductions and normalisations.
#include <bit>

#include "base/fail.h"
#include "cuda/kernel_call.h"

namespace ortolan::cuda {
namespace {

std::string statement_of(const RowTask& task) {
  using enum RowTask::Kind;
  switch (task.kind) {
    case Sum:
      return "row.set_result(row.sum());";
    case Mean:
      return "row.set_result(row.sum() / row.length());";
    case SumOfSquares:
      return "row.set_result(row.sum_of_squares());";
    case L2:
      return "row.set_result(sqrtf(row.sum_of_squares()));";
    case Max:
      return "row.set_result(row.largest());";
    case Min:
      return "row.set_result(row.largest(-1));";
    case Softmax:
    case LogSoftmax:
    case SoftmaxOrZeros:
      return text("softmax(row, {}, {});", task.kind == LogSoftmax, task.kind == SoftmaxOrZeros);
    case LayerNormalization:
    case RmsNormalization:
      return text("normalize<{}, {}>(row, {});", type_in_kernels(task.inputs[1]->type),
                  type_in_kernels(task.inputs[2]->type), task.kind == LayerNormalization);
  }
  return "";
}

/// Neighbouring threads read neighbouring memory: of one row if that is contiguous, and otherwise of several.
RowSettings settings_for(const MergedAxes& rows, const MergedAxes& elements, float epsilon) {
  constexpr size_t kInput = 1;
  constexpr uint64_t kFewestRowsSideBySide = 8;
  const auto power_for = [](int64_t count, uint64_t most) {
    return static_cast<unsigned>(std::bit_ceil(std::min<uint64_t>(count, most)));
  };
  const int64_t packs = pack_count(elements, kRowPack);
  const auto length = static_cast<float>(element_count(elements.shape));
  if (std::abs(elements.strides[kInput].back()) <= std::abs(rows.strides[kInput].back()))
    return {power_for(packs, kRowBlockThreads), 1, length, epsilon};
  const unsigned team = power_for(packs, kRowBlockThreads / power_for(rows.shape.back(), kFewestRowsSideBySide));
  return {team, kRowBlockThreads / team, length, epsilon};
}

}  // namespace

Launch launch_for(Queue& queue, const RowTask& task) {
  const View& x = *task.inputs[0];
  Views arrays = task.inputs;
  arrays.insert(0, task.out);
  const KernelCall call(arrays, x.shape);
  Axes outer_axes;
  Axes inner_axes;
  for (const size_t axis : memory_order(x))
    (std::ranges::count(task.row_axes, axis) > 0 ? inner_axes : outer_axes).push_back(axis);
  const MergedAxes rows = call.loops(outer_axes);
  const MergedAxes elements = call.loops(inner_axes);
  const RowSettings settings = settings_for(rows, elements, task.epsilon);

  const std::string body = text("for_each_row<{}, {}>(arguments, [](const auto& row) {{ {} }});",
                                type_in_kernels(task.out->type), type_in_kernels(x.type), statement_of(task));
  const KernelSource source{"rows", "rows.cuh", call.type_of_arguments("RowSettings"), body, kRowBlockThreads};
  const Grid grid{blocks_for(queue, ceil_div(element_count(rows.shape), kRowBlockThreads / settings.team)),
                  kRowBlockThreads * sizeof(float)};
  return launch_of(queue, source, grid, arrays, call.arguments(rows, 1, elements, kRowPack, words_of(settings)));
}

}  // namespace ortolan::cuda
