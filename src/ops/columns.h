// Sliding windows written out, with the taps of each output pixel as a column. This is for Col2Im, float64 and devices.
#pragma once

#include "graph/builder.h"
#include "ops/window_attributes.h"

namespace ortolan {

void fill_with_zeros(Binder& binder, const View& view);

/// A copy of `image` with as many zeros around it as `window` reaches.
const View& bind_zero_padded(Binder& binder, const View& image, const Window& window);

/// What one tap reads, for all output pixels.
const View& view_of_tap(Binder& binder, const View& padded, const Window& window, int64_t tap);

/// An image of the node's first type, in which each tap has been added to the pixels that it covers.
const View& bind_overlapping_taps(Binder& binder, const Shape& shape, const Axes& order, const Window& window,
                                  FunctionRef<const View&(int64_t tap)> of_tap);

void conv_by_columns(Builder& node);
void conv_transpose_by_columns(Builder& node);

/// Multiplies columns of [batch, channels, taps, pixels...] with the weights of a convolution.
Expr multiply_columns(const Expr& columns, const Expr& weights, const Expr& bias, int64_t groups);

}  // namespace ortolan
