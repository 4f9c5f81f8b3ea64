// Convolutions by cuDNN.
#include <utility>

#include "base/fail.h"
#include "cuda/tails.h"

namespace ortolan::cuda {
namespace {

std::vector<int> as_ints(const Shape& sizes) {
  require(std::ranges::max(sizes) <= INT32_MAX, "the sizes {} are too large for cuDNN", sizes);
  return {sizes.begin(), sizes.end()};
}

Owned<cudnnTensorDescriptor_t> describe_channels_last(const Shape& shape) {
  Owned<cudnnTensorDescriptor_t> tensor = make(dnn().create_tensor, dnn().destroy_tensor);
  const Strides strides = dense_strides(shape, order_with_innermost(shape.size(), 1));
  dnn().set_tensor(tensor.get(), CUDNN_DATA_FLOAT, static_cast<int>(shape.size()), as_ints(shape).data(),
                   as_ints(strides).data());
  return tensor;
}

class ConvolutionCall {
 public:
  ConvolutionCall(Queue& queue, const ConvolutionTask& task)
      : queue_(queue),
        task_(task),
        image_(describe_channels_last(task.image->shape)),
        out_(describe_channels_last(task.out->shape)),
        filter_(make(dnn().create_filter, dnn().destroy_filter)),
        window_(make(dnn().create_window, dnn().destroy_window)),
        fused_(as_plain_tail(task.tail, *task.out, 1)) {
    const Window& window = task.window;
    const auto rank = static_cast<int>(window.rank());
    dnn().set_filter(filter_.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, rank + 2, as_ints(task.weights->shape).data());
    dnn().set_window(window_.get(), rank, as_ints(window.pads).data(), as_ints(window.strides).data(),
                     as_ints(window.dilations).data(), CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
    dnn().set_groups(window_.get(), static_cast<int>(task.groups));
    dnn().set_math(window_.get(), queue.allows_tf32() ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH);
    method_ = choose_method();

    // Without its ReLU, the fused call is held to one method.
    if (fused_ && (fused_->bias == nullptr || !fused_->has_relu)) fused_.reset();
    if (!fused_) return;
    Shape one_pixel(task.out->rank(), 1);
    one_pixel[1] = task.out->shape[1];
    bias_ = describe_channels_last(one_pixel);
    relu_ = make(dnn().create_activation, dnn().destroy_activation);
    dnn().set_activation(relu_.get(), CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0);
  }

  void operator()() {
    if (fused_ && try_fused(*fused_)) return;
    fused_.reset();
    if (!tail_) tail_ = launch_for(queue_, task_.tail, *task_.out);
    dnn().convolve(queue_.dnn_handle(), &kOne, image_.get(), task_.image->data, filter_.get(), task_.weights->data,
                   window_.get(), method_, queue_.workspace(), Queue::kWorkspaceBytes, &kZero, out_.get(),
                   task_.out->data);
    tail_();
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

  /// False if the library cannot fuse this one.
  bool try_fused(const PlainTail& tail) const {
    const View& addend = tail.residual != nullptr ? *tail.residual : *task_.out;
    const cudnnStatus_t status = dnn().convolve_fused.unchecked(
        queue_.dnn_handle(), &kOne, image_.get(), task_.image->data, filter_.get(), task_.weights->data, window_.get(),
        method_, queue_.workspace(), Queue::kWorkspaceBytes, tail.residual != nullptr ? &kOne : &kZero, out_.get(),
        addend.data, bias_.get(), tail.bias->data, relu_.get(), out_.get(), task_.out->data);
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
    dnn().convolve_fused.require_success(status);
    return true;
  }

  Queue& queue_;
  ConvolutionTask task_;
  Owned<cudnnTensorDescriptor_t> image_;
  Owned<cudnnTensorDescriptor_t> out_;
  Owned<cudnnFilterDescriptor_t> filter_;
  Owned<cudnnConvolutionDescriptor_t> window_;
  std::optional<PlainTail> fused_;
  Owned<cudnnTensorDescriptor_t> bias_;
  Owned<cudnnActivationDescriptor_t> relu_;
  cudnnConvolutionFwdAlgo_t method_{};
  Launch tail_;
};

}  // namespace

Launch launch_for(Queue& queue, const ConvolutionTask& task) {
  return ConvolutionCall(queue, task);
}

}  // namespace ortolan::cuda
