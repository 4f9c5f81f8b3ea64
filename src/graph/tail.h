#pragma once

#include "kernels/program.h"

namespace ortolan {

/// What follows a product: a program whose input 0 is that, and its other inputs, which are broadcast to it.
struct Tail {
  Program program{1, {}};
  Views operands;

  /// Continues with `next`, whose input 0 is the result so far.
  void then(const Program& next, const Views& next_operands);
};

}  // namespace ortolan
