#pragma once

#include "commands.h"
#include "picture.h"

namespace ortolan::cli {

struct FittedPicture {
  Tensor tensor;
  std::string what_was_done;
};

/// A picture in the layout, size, channels and type that `port` declares.
FittedPicture fit_picture(const Picture& picture, const Port& port, const Normalization& normalization);

}  // namespace ortolan::cli
