#include "cuda/tiles.h"

#include "base/fail.h"
#include "base/types.h"
#include "cuda/kernel_call.h"
#include "cuda/tails.h"
#include "cuda/tilings.h"

namespace ortolan::cuda {
namespace {

std::optional<TileTask> if_suitable(const Queue& queue, TileTask task) {
  const bool suits = queue.gpu().is_hopper_or_newer() && task.convolution.accuracy != Accuracy::Direct &&
                     has_short_offsets(task.out) && has_short_offsets(task.image) && has_short_offsets(task.weights) &&
                     has_short_offsets(task.convolution.window) &&
                     is_dense(task.weights.shape, task.weights.strides, order_with_innermost(4, 1));
  return suits ? std::optional(std::move(task)) : std::nullopt;
}

/// A stack of matrices as one line of pixels, if its rows are evenly spaced.
std::optional<View> as_pixels(const View& stack) {
  const std::optional<int64_t> stride = row_stride(stack.shape, stack.strides, row_major_order(stack.rank()));
  if (!stride) return std::nullopt;
  const Shape shape{1, stack.shape.back(), 1, element_count(stack.shape, 0, stack.rank() - 1)};
  return View{stack.data, stack.type, shape, {0, stack.strides.back(), 0, *stride}};
}

KernelSource source_of(const Queue& queue, const TileTask& task, const Tiling& tiling) {
  const DataType type = task.out.type;
  const std::string body = text("multiply_tile<{}, {}, {}, {}, {}, {}, {}>(arguments);", type_in_kernels(type),
                                queue.splits(type, task.convolution.accuracy), tiling.rows, tiling.columns,
                                tiling.warps_down, tiling.stages, task.is_scattered());
  return {"tiles", "tiles.cuh", "TileArguments", body, kBlockThreads, definition_of_activate()};
}

TileArguments arguments_of(const TileTask& task, const Tiling& tiling, const PlainTail& tail) {
  const auto narrowed = [](int64_t number) { return static_cast<unsigned>(number); };
  const Window& window = task.convolution.window;
  const auto image_axis = [&](size_t axis) {
    const int64_t size = task.image.shape[axis + 2];  // With 1, the stride need not be aligned.
    return ImageAxis{divisor_of(window.output[axis]), narrowed(size),
                     narrowed(window.strides[axis]),  narrowed(window.dilations[axis]),
                     narrowed(window.pads[axis]),     narrowed(size > 1 ? task.image.strides[axis + 2] : 0)};
  };
  const int64_t depth = element_count(task.weights.shape, 1);
  return {.data = {},
          .rows = narrowed(task.rows()),
          .columns = narrowed(task.out.shape[1]),
          .depth = narrowed(depth),
          .tiles_across = divisor_of(ceil_div(task.out.shape[1], tiling.columns)),
          .parts = divisor_of(tiling.parts),
          .steps_per_part = narrowed(ceil_div(task.steps(), tiling.parts)),
          .channels = divisor_of(task.image.shape[1]),
          .taps_across = divisor_of(window.kernel[1]),
          .down = image_axis(0),
          .across = image_axis(1),
          .image_stride = narrowed(task.image.strides[0]),
          .channel_stride = narrowed(task.image.strides[1]),
          .weight_stride = narrowed(depth),
          .out_stride = narrowed(row_stride(task.out.shape, task.out.strides, order_with_innermost(4, 1)).value()),
          .residual_stride = narrowed(tail.residual_stride),
          .ending = tail.ending(task.factor)};
}

}  // namespace

int64_t TileTask::rows() const {
  return element_count(out.shape) / out.shape[1];
}

int64_t TileTask::steps() const {
  return ceil_div(element_count(weights.shape, 1) * static_cast<int64_t>(size_of(weights.type)), kStepBytes);
}

bool TileTask::is_scattered() const {
  return !has_whole_packs(image, 1) || !has_whole_packs(weights, 1);
}

std::optional<TileTask> as_tile_task(const Queue& queue, const ConvolutionTask& task) {
  if (task.groups != 1 || task.window.rank() != 2) return std::nullopt;
  return if_suitable(queue, {task, *task.out, *task.image, *task.weights, 1, false, 1});
}

std::optional<TileTask> as_tile_task(const Queue& queue, const ProductTask& task) {
  const View& right = *task.right;
  const size_t down = right.rank() - 2;
  for (size_t axis = 0; axis < down; ++axis) {
    if (right.shape[axis] > 1 && right.strides[axis] != 0) return std::nullopt;
  }
  const std::optional<View> out = as_pixels(*task.out);
  const std::optional<View> image = as_pixels(*task.left);
  if (!out || !image) return std::nullopt;
  const View weights{right.data,
                     right.type,
                     {right.shape.back(), right.shape[down], 1, 1},
                     {right.strides.back(), right.strides[down], 0, 0}};
  const Window window{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {1, out->shape.back()}};
  const ConvolutionTask convolution{task.out, task.left, task.right, window, 1, task.tail, task.accuracy};
  return if_suitable(queue, {convolution, *out, *image, weights, task.factor, true, task.out->rank() - 1});
}

void order_all_ways(Queue& queue, const TileTask& task) {
  for (const Tiling& tiling : tilings_for(queue, task)) queue.gpu().kernels().order(source_of(queue, task, tiling));
  const ConvolutionTask& given = task.convolution;
  if (!queue.splits(task.out.type, given.accuracy)) unfused_tail(queue, given.tail, *given.out);
}

Launch tile_launch(Queue& queue, const TileTask& task, const Tiling& tiling) {
  const ConvolutionTask& given = task.convolution;
  const SplitTail tail = split_tail(queue, given.tail, *given.out, task.column_axis, [&](const PlainTail& plain) {
    const View* residual = plain.residual;
    return residual == nullptr || (has_short_offsets(*residual) &&
                                   has_whole_packs(*residual, residual->rank() + task.column_axis - given.out->rank()));
  });
  const TileArguments arguments = arguments_of(task, tiling, tail.fused);
  const Grid grid{
      ceil_div(task.rows(), tiling.rows) * arguments.tiles_across.value * tiling.parts,
      tiling.shared_bytes(arguments.steps_per_part, tail.fused.residual != nullptr ? size_of(task.out.type) : 0),
      tiling.parts};
  const Views arrays{given.image, given.weights, given.out, tail.fused.bias, tail.fused.residual};
  return tail.after(launch_of(queue, source_of(queue, task, tiling), grid, arrays, words_of(arguments)));
}

}  // namespace ortolan::cuda
