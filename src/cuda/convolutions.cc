// Convolutions: by our own kernels where those are quicker, and otherwise by cuDNN.
#include <utility>

#include "base/fail.h"
#include "cuda/tails.h"
#include "cuda/tilings.h"
#include "cuda/windows.h"

namespace ortolan::cuda {
namespace {

std::vector<int> as_ints(const Shape& sizes) {
  require(std::ranges::max(sizes) <= INT32_MAX, "the sizes {} are too large for cuDNN", sizes);
  return {sizes.begin(), sizes.end()};
}

cudnnDataType_t type_in_cudnn(DataType type) {
  if (type == DataType::Float32) return CUDNN_DATA_FLOAT;
  return type == DataType::Float16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

Owned<cudnnTensorDescriptor_t> describe_channels_last(DataType type, const Shape& shape) {
  Owned<cudnnTensorDescriptor_t> tensor = make(dnn().create_tensor, dnn().destroy_tensor);
  const Strides strides = dense_strides(shape, order_with_innermost(shape.size(), 1));
  dnn().set_tensor(tensor.get(), type_in_cudnn(type), static_cast<int>(shape.size()), as_ints(shape).data(),
                   as_ints(strides).data());
  return tensor;
}

class ConvolutionCall {
 public:
  ConvolutionCall(Queue& queue, const ConvolutionTask& task)
      : queue_(queue),
        task_(task),
        image_(describe_channels_last(task.out->type, task.image->shape)),
        out_(describe_channels_last(task.out->type, task.out->shape)),
        filter_(make(dnn().create_filter, dnn().destroy_filter)),
        window_(make(dnn().create_window, dnn().destroy_window)) {
    const Window& window = task.window;
    const auto rank = static_cast<int>(window.rank());
    dnn().set_filter(filter_.get(), type_in_cudnn(task.out->type), CUDNN_TENSOR_NHWC, rank + 2,
                     as_ints(task.weights->shape).data());
    dnn().set_window(window_.get(), rank, as_ints(window.pads).data(), as_ints(window.strides).data(),
                     as_ints(window.dilations).data(), CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
    dnn().set_groups(window_.get(), static_cast<int>(task.groups));
    const cudnnMathType_t for_float32 = queue.allows_tf32() ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH;
    dnn().set_math(window_.get(), task.out->type == DataType::Float32 ? for_float32 : CUDNN_TENSOR_OP_MATH);
    method_ = choose_method();
    tail_ = unfused_tail(queue, task.tail, *task.out);
  }

  void operator()() const {
    dnn().convolve(queue_.dnn_handle(), &kOne, image_.get(), task_.image->data, filter_.get(), task_.weights->data,
                   window_.get(), method_, queue_.workspace(), Queue::kWorkspaceBytes, &kZero, out_.get(),
                   task_.out->data);
    if (tail_) tail_();
  }

 private:
  static constexpr float kOne = 1;
  static constexpr float kZero = 0;

  /// The library's favourite among those that give the same bits every time and fit the workspace.
  cudnnConvolutionFwdAlgo_t choose_method() const {
    std::array<cudnnConvolutionFwdAlgoPerf_t, size_t{2} * CUDNN_CONVOLUTION_FWD_ALGO_COUNT> ranking{};
    int count = 0;
    dnn().rank_methods(queue_.dnn_handle(), image_.get(), filter_.get(), window_.get(), out_.get(), ranking.size(),
                       &count, ranking.data());
    for (const cudnnConvolutionFwdAlgoPerf_t& method : std::span(ranking).first(count)) {
      size_t bytes = 0;
      const bool is_sound = method.status == CUDNN_STATUS_SUCCESS && method.determinism == CUDNN_DETERMINISTIC;
      const bool is_possible =
          is_sound && dnn().workspace_size.unchecked(queue_.dnn_handle(), image_.get(), filter_.get(), window_.get(),
                                                     out_.get(), method.algo, &bytes) == CUDNN_STATUS_SUCCESS;
      if (is_possible && bytes <= Queue::kWorkspaceBytes) return method.algo;
    }
    return CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;  // It needs no workspace.
  }

  Queue& queue_;
  ConvolutionTask task_;
  Owned<cudnnTensorDescriptor_t> image_;
  Owned<cudnnTensorDescriptor_t> out_;
  Owned<cudnnFilterDescriptor_t> filter_;
  Owned<cudnnConvolutionDescriptor_t> window_;
  cudnnConvolutionFwdAlgo_t method_{};
  Launch tail_;
};

}  // namespace

bool has_kernel_for(const Queue& queue, const ConvolutionTask& task) {
  const std::optional<TileTask> tiled = as_tile_task(queue, task);
  return suits_depthwise_kernel(task) || (tiled && best_tiling(queue, *tiled));
}

Launch launch_for(Queue& queue, const ConvolutionTask& task) {
  if (suits_depthwise_kernel(task)) return depthwise_launch(queue, task);
  if (const std::optional<TileTask> tiled = as_tile_task(queue, task)) {
    order_all_ways(queue, *tiled);
    if (const std::optional<Tiling> tiling = best_tiling(queue, *tiled)) return tile_launch(queue, *tiled, *tiling);
  }
  return ConvolutionCall(queue, task);
}

}  // namespace ortolan::cuda
