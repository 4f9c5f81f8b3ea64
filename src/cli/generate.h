#pragma once

#include "formats/input.h"

namespace ortolan::cli {

/// Reals and bytes are random, and the same every time. Other integers are 1, which is a valid token, mask and size;
/// but a rate of samples is 16000.
///
/// Of free axes, a batch is 1, a cache of past tokens is empty, a picture has the usual size and the others have
/// `length`. Each is rounded up to its entry in `multiples`.
Input generate(const Port& port, int64_t length, const Shape& multiples = {});

}  // namespace ortolan::cli
