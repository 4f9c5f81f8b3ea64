// A convolution with small groups runs as a depthwise one, once for each member of a group. `picker(member)` is a
// function that gives each lane that member of its group.
#pragma once

#include "kernels/simd/vector.h"

namespace ortolan::ORTOLAN_TARGET {

struct OwnLanes {
  static HWY_INLINE int64_t group_size() { return 1; }
  static HWY_INLINE auto picker(int64_t /*member*/) {
    return [](Vec x) { return x; };
  }
};

struct GroupLanes {
  int64_t size;

  HWY_INLINE int64_t group_size() const { return size; }
  HWY_INLINE auto picker(int64_t member) const {
    const hn::RebindToSigned<Tag> integers;
    const auto firsts = hn::And(hn::Iota(integers, 0), hn::Set(integers, static_cast<int32_t>(-size)));
    const auto indices = hn::IndicesFromVec(kTag, hn::Or(firsts, hn::Set(integers, static_cast<int32_t>(member))));
    return [indices](Vec x) { return hn::TableLookupLanes(x, indices); };
  }
};

}  // namespace ortolan::ORTOLAN_TARGET
