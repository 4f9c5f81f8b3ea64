// The attributes that convolution and pooling share, and the sizes that follow from them.
#pragma once

#include "graph/attributes.h"
#include "graph/binder.h"
#include "kernels/window.h"

namespace ortolan {

enum class AutoPad { NotSet, Valid, SameUpper, SameLower };

/// One spatial axis of a window.
struct WindowAxis {
  /// From the first tap to the last.
  Dim extent() const { return (kernel - 1) * dilation + 1; }

  Dim kernel;
  int64_t stride;
  int64_t dilation;
  Dim pad_before;
  Dim pad_after;
};

class WindowAttributes {
 public:
  explicit WindowAttributes(const Attributes& attributes);

  /// The attribute, which convolutions may leave empty.
  const Ints& kernel_shape() const { return kernel_shape_; }
  AutoPad auto_pad() const { return auto_pad_; }
  bool pads_to_same_size() const { return auto_pad_ == AutoPad::SameUpper || auto_pad_ == AutoPad::SameLower; }

  /// Throws unless the attributes fit `kernel`, and that fits an input of shape [batch, channels, spatial...].
  void check(const Dims& input, const Dims& kernel) const;

  /// Spatial axis `index`, with only its explicit padding.
  WindowAxis axis(size_t index, const Dims& kernel) const;

  /// The same, with the padding that auto_pad gives to `input`.
  WindowAxis padded_axis(size_t index, const Dims& kernel, const Dims& input) const;

  Dims output_shape(const Dims& input, const Dims& kernel, const Dim& channels) const;
  Window window(const Dims& input, const Dims& kernel) const;

 private:
  Dim output_size(const WindowAxis& axis, const Dim& input) const;

  AutoPad auto_pad_;
  bool rounds_up_;
  Ints kernel_shape_;
  Ints strides_;
  Ints dilations_;
  Ints pads_;
};

inline Dims spatial_dims(const Dims& shape) {
  return {shape.begin() + std::min<size_t>(shape.size(), 2), shape.end()};
}

inline Layout channels_last(size_t rank, Layout::Packing packing) {
  return {order_with_innermost(rank, 1), packing};
}

}  // namespace ortolan
