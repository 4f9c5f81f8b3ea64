// The number formats of 8 bits and fewer.
#pragma once

#include "base/convert.h"

namespace ortolan {

/// The value of each of the 256 bytes.
const std::array<float, 256>& tiny_values(DataType type);

/// Rounds to nearest even. Integer formats truncate and wrap around, as wider ones do.
uint8_t to_tiny(DataType type, float value, Rounding rounding);

}  // namespace ortolan
