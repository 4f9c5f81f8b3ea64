// A table of 256 bytes is 16 shuffles by the low nibble, of which the high nibble chooses one.
#include "kernels/simd/integer/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

using ByteVec = hn::Vec<decltype(kBytes)>;

/// In the `Size` entries from `table` on.
template <int Size>
HWY_INLINE ByteVec look_up_among(const uint8_t* table, ByteVec levels) {
  if constexpr (Size == 16) {
    return hn::TableLookupBytes(hn::LoadDup128(kBytes, table), hn::And(levels, hn::Set(kBytes, Size - 1)));
  } else {
    return hn::IfThenElse(hn::TestBit(levels, hn::Set(kBytes, Size / 2)),
                          look_up_among<Size / 2>(table + Size / 2, levels), look_up_among<Size / 2>(table, levels));
  }
}

}  // namespace

HWY_FLATTEN void look_up_levels(const uint8_t* table, const uint8_t* levels, int64_t count, uint8_t* out) {
  constexpr bool kHasShuffle = !HWY_ARCH_X86 || kLanes > 4;
  int64_t done = 0;
  for (; kHasShuffle && done + kVectorBytes <= count; done += kVectorBytes)
    hn::StoreU(look_up_among<256>(table, hn::LoadU(kBytes, levels + done)), kBytes, out + done);
  for (; done < count; ++done) out[done] = table[levels[done]];
}

}  // namespace ortolan::ORTOLAN_TARGET
