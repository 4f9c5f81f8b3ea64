// Our own kernel for convolutions and matrix products. It is for where there is little work, which it spreads over
// the whole GPU, or much memory to move, as it also does what follows the product.
#pragma once

#include "cuda/queue.h"

namespace ortolan::cuda {

/// A convolution over two axes, in one group. A product of matrices is one too, over a single line of pixels.
struct TileTask {
  int64_t rows() const;
  int64_t steps() const;

  /// Whether its operands must be read element by element.
  bool is_scattered() const;

  ConvolutionTask convolution;  // With the views that were given, whose addresses a launch reads.
  View out;                     // These three are the same arrays as [batch, channels, height, width].
  View image;
  View weights;
  float factor;
  bool is_product;
  size_t column_axis;  // Of `convolution.out`.
};

std::optional<TileTask> as_tile_task(const Queue& queue, const ConvolutionTask& task);
std::optional<TileTask> as_tile_task(const Queue& queue, const ProductTask& task);

struct Tiling;

/// Has all that other sizes might need compiled now, so that a new shape does not stall.
void order_all_ways(Queue& queue, const TileTask& task);

Launch tile_launch(Queue& queue, const TileTask& task, const Tiling& tiling);

}  // namespace ortolan::cuda
