#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

// Without hardware for float16, Highway's stand-in may mishandle infinities and ties.
constexpr bool kHasFloat16 = !HWY_ARCH_X86 || kLanes > 4;

template <class T>
int64_t widen_vectors(const void* from, float* to, int64_t count) {
  const hn::Rebind<T, Tag> tag;
  int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) {
    const auto given = hn::LoadU(tag, static_cast<const T*>(from) + done);
    if constexpr (hwy::IsSpecialFloat<T>()) {
      Whole::store(hn::PromoteTo(kTag, given), to + done);
    } else if constexpr (sizeof(T) == sizeof(float)) {
      Whole::store(hn::ConvertTo(kTag, given), to + done);
    } else {
      Whole::store(hn::ConvertTo(kTag, hn::PromoteTo(hn::RebindToSigned<Tag>(), given)), to + done);
    }
  }
  return done;
}

template <class T>
int64_t narrow_vectors(const float* from, void* to, int64_t count) {
  const hn::Rebind<T, Tag> tag;
  int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) {
    const Vec given = Whole::load(from + done);
    if constexpr (hwy::IsSpecialFloat<T>()) {
      hn::StoreU(hn::DemoteTo(tag, given), tag, static_cast<T*>(to) + done);
    } else {
      if (!hn::AllTrue(kTag, hn::Lt(hn::Abs(given), splat(0x1p31f)))) break;
      const auto whole = hn::ConvertInRangeTo(hn::RebindToSigned<Tag>(), given);
      hn::StoreU(hn::TruncateTo(tag, hn::BitCast(hn::RebindToUnsigned<Tag>(), whole)), tag, static_cast<T*>(to) + done);
    }
  }
  return done;
}

}  // namespace

HWY_FLATTEN int64_t widen(Storage storage, const void* from, float* to, int64_t count) {
  switch (storage) {
    case Storage::Float16:
      return kHasFloat16 ? widen_vectors<hwy::float16_t>(from, to, count) : 0;
    case Storage::Int8:
      return widen_vectors<int8_t>(from, to, count);
    case Storage::UInt8:
      return widen_vectors<uint8_t>(from, to, count);
    case Storage::Int32:
      return widen_vectors<int32_t>(from, to, count);
    default:
      return 0;
  }
}

HWY_FLATTEN int64_t narrow(Storage storage, const float* from, void* to, int64_t count) {
  if (storage == Storage::Float16 && kHasFloat16) return narrow_vectors<hwy::float16_t>(from, to, count);
  return storage == Storage::Int8 || storage == Storage::UInt8 ? narrow_vectors<uint8_t>(from, to, count) : 0;
}

}  // namespace ortolan::ORTOLAN_TARGET
