#pragma once

#include <ortolan/ortolan.h>

namespace ortolan::cli {

/// A tensor for one of a model's ports, and what was done to get it.
struct Input {
  std::string name;
  Tensor tensor;
  std::string how;
  std::string file;  // Empty if it was generated.
  bool is_picture = false;
};

}  // namespace ortolan::cli
