// Bytes in memory, one for each lane of a vector of floats.
#pragma once

#include "kernels/simd/vector.h"

namespace ortolan::ORTOLAN_TARGET {

inline constexpr hn::Rebind<uint8_t, Tag> kLevels;
using Levels = hn::Vec<decltype(kLevels)>;

HWY_INLINE Levels load_levels(const uint8_t* from, Whole /*access*/) {
  return hn::LoadU(kLevels, from);
}

HWY_INLINE Levels load_levels(const uint8_t* from, Partial access) {
  return hn::LoadN(kLevels, from, access.count);
}

HWY_INLINE void store_levels(Levels levels, uint8_t* to, Whole /*access*/) {
  hn::StoreU(levels, kLevels, to);
}

HWY_INLINE void store_levels(Levels levels, uint8_t* to, Partial access) {
  hn::StoreN(levels, kLevels, to, access.count);
}

}  // namespace ortolan::ORTOLAN_TARGET
