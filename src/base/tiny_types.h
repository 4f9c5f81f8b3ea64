// The number formats of 8 bits and fewer.
#pragma once

#include "base/convert.h"

namespace ortolan {

/// The value of each of the 256 bytes.
const std::array<float, 256>& tiny_values(DataType type);

/// Rounds to nearest even. Integer formats truncate and wrap around, as wider ones do.
uint8_t to_tiny(DataType type, float value, Rounding rounding);

/// Files, and other engines, put several elements of 4 or 2 bits in each byte. This is how many values that makes.
int64_t packed_count(DataType type, int64_t element_count);

/// Gives each element a byte of its own, in place.
void unpack_bits(DataType type, std::span<std::byte> elements);

/// The reverse, leaving the packed bytes at the front.
void pack_bits(DataType type, std::span<std::byte> elements);

}  // namespace ortolan
