#include "cuda/windows.h"

#include "base/fail.h"
#include "base/types.h"
#include "cuda/kernel_call.h"
#include "cuda/tails.h"

namespace ortolan::cuda {
namespace {

constexpr int kDepthwisePack = 4;

/// Adds the image, and an array for where the window starts along each of `axes`.
void add_window(KernelCall& call, const View& image, const Window& window, std::span<WindowAxis> axes) {
  call.add(&image, {image.strides[0], image.strides[1]});
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    Strides steps(image.rank(), 0);
    axes[axis] = {1, 1, 0, 1, 0};
    if (axis < window.rank()) {
      steps[axis + 2] = window.strides[axis];
      axes[axis] = {window.kernel[axis], window.dilations[axis], window.pads[axis], image.shape[axis + 2],
                    image.strides[axis + 2]};
    }
    call.add(nullptr, steps);
  }
}

/// Channels are the innermost loop even if there is only one, since a pack has one window.
Launch for_each_pixel(Queue& queue, const KernelCall& call, const KernelSource& source, int pack,
                      const Words& settings) {
  Axes pixel_axes = order_with_innermost(call.shape.size(), 1);
  pixel_axes.pop_back();
  MergedAxes loops = call.loops(pixel_axes);
  loops.shape.push_back(call.shape[1]);
  for (size_t array = 0; array < call.strides.size(); ++array) loops.strides[array].push_back(call.strides[array][1]);
  return call.for_each_place(queue, source, loops, pack, settings);
}

}  // namespace

Launch launch_for(Queue& queue, const PoolTask& task) {
  const View& out = *task.out;
  KernelCall call({&out}, out.shape);
  PoolSettings settings{};
  add_window(call, *task.image, task.window, settings.axes);
  const std::string body = text("pool<{}, {}, {}, {}>(arguments);", pack_for(out), type_in_kernels(out.type),
                                type_in_kernels(task.image->type), task.reduction == Reduction::Max);
  const KernelSource source{"pool_pixels", "windows.cuh", call.type_of_arguments("PoolSettings"), body, kBlockThreads};
  return for_each_pixel(queue, call, source, pack_for(out), words_of(settings));
}

bool suits_depthwise_kernel(const ConvolutionTask& task) {
  const View& image = *task.image;
  const View& weights = *task.weights;
  const auto bytes = static_cast<int64_t>(kDepthwisePack * size_of(image.type));
  return task.window.rank() == 2 && task.groups == image.shape[1] && task.groups == weights.shape[0] &&
         has_whole_packs(image, 1, bytes) && has_short_offsets(image) && has_short_offsets(task.window) &&
         has_whole_packs(weights, 0, bytes) && is_dense(weights.shape, weights.strides, {1, 2, 3, 0});
}

Launch depthwise_launch(Queue& queue, const ConvolutionTask& task) {
  const View& out = *task.out;
  const SplitTail tail = split_tail(queue, task.tail, out, 1, [](const PlainTail&) { return true; });
  KernelCall call({&out}, out.shape);
  call.add(task.weights, {0, 1});
  for (const View* addend : {tail.fused.bias, tail.fused.residual})
    call.add(addend, addend != nullptr ? broadcast_strides(*addend, out.shape) : Strides());
  DepthwiseSettings settings{{}, task.groups, tail.fused.ending()};
  add_window(call, *task.image, task.window, settings.axes);
  const std::string body = text("convolve_depthwise<{}, {}, {}, {}>(arguments);", kDepthwisePack,
                                type_in_kernels(out.type), task.window.kernel[0], task.window.kernel[1]);
  const KernelSource source{"depthwise", "windows.cuh", call.type_of_arguments("DepthwiseSettings"),
                            body,        kBlockThreads, definition_of_activate()};
  return tail.after(for_each_pixel(queue, call, source, kDepthwisePack, words_of(settings)));
}

}  // namespace ortolan::cuda
