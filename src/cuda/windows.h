// Kernels that slide a window over each channel alone.
#pragma once

#include "cuda/queue.h"

namespace ortolan::cuda {

bool suits_depthwise_kernel(const ConvolutionTask& task);
Launch depthwise_launch(Queue& queue, const ConvolutionTask& task);

}  // namespace ortolan::cuda
