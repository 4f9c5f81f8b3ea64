#include <cudnn.h>

#include <array>

#include "machine.h"

using namespace emulator;

namespace emulator {

/// For three spatial axes; of two, the first is left out.
using Triple = std::array<int64_t, 3>;

Triple triple_of(const int* values, int count, int64_t otherwise) {
  return {count == 3 ? values[0] : otherwise, values[count - 2], values[count - 1]};
}

/// Dense and channels-last, which is all that is emulated.
struct Pixels {
  int64_t pixel_count() const { return size[0] * size[1] * size[2]; }
  int64_t element_count() const { return count * channels * pixel_count(); }
  Triple position_of(int64_t pixel) const {
    return {pixel / size[2] / size[1] % size[0], pixel / size[2] % size[1], pixel % size[2]};
  }

  Reals::Type type;
  int64_t count;
  int64_t channels;
  Triple size;
};

Pixels pixels_of(cudnnDataType_t type, int rank, const int* sizes) {
  expect(rank == 4 || rank == 5, "two or three spatial axes");
  using enum Reals::Type;
  return {type == CUDNN_DATA_FLOAT  ? Float32
          : type == CUDNN_DATA_HALF ? Float16
                                    : BFloat16,
          sizes[0], sizes[1], triple_of(sizes + 2, rank - 2, 1)};
}

template <class Object>
cudnnStatus_t create_object(Object** object) {
  *object = new Object;
  return CUDNN_STATUS_SUCCESS;
}

template <class Object>
cudnnStatus_t destroy_object(Object* object) {
  delete object;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace emulator

struct cudnnContext {
  CUstream stream;
};

struct cudnnTensorStruct : Pixels {};
struct cudnnFilterStruct : Pixels {};

struct cudnnConvolutionStruct {
  Triple pads;
  Triple strides;
  Triple dilations;
  int64_t groups = 1;
};

namespace {

struct Convolution {
  void check() const {
    expect(
        image.channels == filter.channels * window.groups && out.channels == filter.count && out.count == image.count,
        "channels that fit");
    for (size_t axis = 0; axis < 3; ++axis) {
      const int64_t room =
          image.size[axis] + 2 * window.pads[axis] - (filter.size[axis] - 1) * window.dilations[axis] - 1;
      expect(room >= 0 && out.size[axis] == room / window.strides[axis] + 1, "sizes that fit");
    }
    expect(x.is_on_device(image.element_count()) && weights.is_on_device(filter.element_count()) &&
               y.is_on_device(out.element_count()),
           "tensors on the device");
  }

  /// Where the channels start that a tap of an output pixel reads, or -1 in the padding.
  int64_t under_tap(int64_t pixel, int64_t tap) const {
    int64_t place = pixel / out.pixel_count();
    for (size_t axis = 0; axis < 3; ++axis) {
      const int64_t at = out.position_of(pixel)[axis] * window.strides[axis] - window.pads[axis] +
                         filter.position_of(tap)[axis] * window.dilations[axis];
      if (at < 0 || at >= image.size[axis]) return -1;
      place = place * image.size[axis] + at;
    }
    return place * image.channels;
  }

  void run() const {
    std::vector<double> sums;
    for (int64_t pixel = 0; pixel < out.count * out.pixel_count(); ++pixel) {
      sums.assign(out.channels, 0);
      for (int64_t tap = 0; tap < filter.pixel_count(); ++tap) {
        const int64_t inputs = under_tap(pixel, tap);
        for (int64_t channel = 0; inputs >= 0 && channel < out.channels; ++channel) {
          const int64_t own = inputs + channel / (out.channels / window.groups) * filter.channels;
          const int64_t first_weight = (channel * filter.pixel_count() + tap) * filter.channels;
          for (int64_t input = 0; input < filter.channels; ++input)
            sums[channel] += x[own + input] * weights[first_weight + input];
        }
      }
      for (int64_t channel = 0, index = pixel * out.channels; channel < out.channels; ++channel, ++index)
        y.set(index, static_cast<float>(sums[channel]));
    }
  }

  Pixels image;
  Pixels filter;
  Pixels out;
  cudnnConvolutionStruct window;
  Reals x;
  Reals weights;
  Reals y;
};

const float* floats(const void* memory) {
  return static_cast<const float*>(memory);
}

}  // namespace

const char* cudnnGetErrorString(cudnnStatus_t /*status*/) {
  return "an emulated error";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return create_object(handle);
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return destroy_object(handle);
}
cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensor) {
  return create_object(tensor);
}
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) {
  return destroy_object(tensor);
}
cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* filter) {
  return create_object(filter);
}
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filter) {
  return destroy_object(filter);
}
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* window) {
  return create_object(window);
}
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t window) {
  return destroy_object(window);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type, int rank,
                                         const int sizes[], const int strides[]) {
  *tensor = {pixels_of(type, rank, sizes)};
  expect(strides[1] == 1 && strides[rank - 1] == sizes[1] && strides[0] == tensor->channels * tensor->pixel_count(),
         "channels last");
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int sizes[]) {
  expect(format == CUDNN_TENSOR_NHWC, "channels last");
  *filter = {pixels_of(type, rank, sizes)};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t window, int rank, const int pads[],
                                              const int strides[], const int dilations[], cudnnConvolutionMode_t mode,
                                              cudnnDataType_t /*type*/) {
  expect(mode == CUDNN_CROSS_CORRELATION, "no flipped filter");
  *window = {triple_of(pads, rank, 0), triple_of(strides, rank, 1), triple_of(dilations, rank, 1)};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t window, int groups) {
  window->groups = groups;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t /*window*/, cudnnMathType_t math) {
  if (math == CUDNN_DEFAULT_MATH) count("uses of TF32");
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t /*image*/,
                                                     cudnnFilterDescriptor_t /*filter*/,
                                                     cudnnConvolutionDescriptor_t /*window*/,
                                                     cudnnTensorDescriptor_t /*out*/, int /*room*/, int* found,
                                                     cudnnConvolutionFwdAlgoPerf_t* ranking) {
  ranking[0] = {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, CUDNN_STATUS_SUCCESS, 0, 0, CUDNN_DETERMINISTIC};
  *found = 1;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t /*image*/,
                                                      cudnnFilterDescriptor_t /*filter*/,
                                                      cudnnConvolutionDescriptor_t /*window*/,
                                                      cudnnTensorDescriptor_t /*out*/,
                                                      cudnnConvolutionFwdAlgo_t /*method*/, size_t* bytes) {
  *bytes = 0;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t image,
                                      const void* x, cudnnFilterDescriptor_t filter, const void* weights,
                                      cudnnConvolutionDescriptor_t window, cudnnConvolutionFwdAlgo_t /*method*/,
                                      void* /*workspace*/, size_t /*bytes*/, const void* beta,
                                      cudnnTensorDescriptor_t out, void* y) {
  const Convolution convolution{*image,        *filter, *out, *window, {x, image->type}, {weights, filter->type},
                                {y, out->type}};
  convolution.check();
  expect(*floats(alpha) == 1 && *floats(beta) == 0, "no scaling");
  submit(handle->stream, [=] { convolution.run(); });
  return CUDNN_STATUS_SUCCESS;
}
