// First layers: convolution of a picture with a few channels, read from the caller's memory in whatever layout it has.
#pragma once

#include "kernels/convolution.h"

namespace ortolan {

bool convolves_planes(const Window& window, const FilterShape& filter);

void convolve_planes(Threads threads, const View& image, const Window& window, const Filter& filter,
                     const Destination& out);

}  // namespace ortolan
