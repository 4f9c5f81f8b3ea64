// Products of bytes that read A where it lies, which a dot-product instruction allows for symmetric weights.
#pragma once

#include "kernels/byte_product.h"

namespace ortolan {

/// For rows of A that are made of runs of that length.
bool multiplies_directly(const ByteWeights& b, int64_t run_length);

void multiply_directly(Threads threads, const ByteRows& a, int64_t rows, const ByteWeights& b, SumsReader read);
void multiply_directly(Threads threads, const ByteImage& image, const Window& window, const ByteWeights& b,
                       SumsReader read);

/// For an image of any strides, with two spatial axes and fewer channels than a quad. `b` has a whole quad for each
/// tap.
void multiply_planes(Threads threads, const View& image, int32_t zero_point, const Window& window, const ByteWeights& b,
                     SumsReader read);

}  // namespace ortolan
