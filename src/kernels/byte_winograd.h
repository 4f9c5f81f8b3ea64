// Exact 3x3 convolution of bytes with a quarter of the multiplications. Weights are transformed as they are used, so it
// needs no memory beyond that of the direct method.
#pragma once

#include "kernels/byte_product.h"

namespace ortolan {

/// Whether it is exact for these weights, and quicker than the direct method.
bool byte_winograd_pays(const ByteImage& image, const Window& window, const ByteWeights& weights);

void convolve_by_winograd(Threads threads, const ByteImage& image, const Window& window, const ByteWeights& weights,
                          SumsReader read);

}  // namespace ortolan
