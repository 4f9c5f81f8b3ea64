// Our own kernel for convolutions and matrix products. It is quicker than the libraries' where there is little work, as
// it spreads that over the whole GPU, or much memory to move, as it also does what follows the product.
#pragma once

#include "cuda/queue.h"

namespace ortolan::cuda {

/// A convolution over two axes, in one group. A product of matrices is one too, over a single line of pixels.
struct TileTask {
  int64_t rows() const;
  int64_t steps() const;

  /// Whether its operands must be read element by element.
  bool is_scattered() const;

  ConvolutionTask convolution;  // Only its arrays' addresses, and the operands of its tail, matter after this is made.
  View out;
  View image;
  View weights;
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
