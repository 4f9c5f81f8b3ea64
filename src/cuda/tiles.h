// Our own kernel for convolutions and matrix products. It is quicker than the libraries' where there is little work, as
// it spreads that over the whole GPU, or much memory to move, as it also does what follows the product.
#pragma once

#include "cuda/queue.h"

namespace ortolan::cuda {

/// A convolution over two axes, in one group. A product of matrices is one too, over a single line of pixels.
struct TileTask {
  ConvolutionTask convolution;  // Only its arrays' addresses, and the operands of its tail, matter after this is made.
  View out;
  View image;
  View weights;
  size_t column_axis;  // Of `convolution.out`.
};

std::optional<TileTask> as_tile_task(const Queue& queue, const ConvolutionTask& task);
std::optional<TileTask> as_tile_task(const Queue& queue, const ProductTask& task);

struct Tiling {
  int rows;
  int columns;
  int warps_down;
  int stages;
  int64_t parts = 1;
};

/// Absent if a library is expected to be quicker.
std::optional<Tiling> best_tiling(const Queue& queue, const TileTask& task);

Launch tile_launch(Queue& queue, const TileTask& task, const Tiling& tiling);

}  // namespace ortolan::cuda
