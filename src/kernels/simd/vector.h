// The vector type of the instruction set being compiled, and loops over it.
//
// Every file here is built once per instruction set, into the namespace that the build names in ORTOLAN_TARGET. They
// use no inline code from outside, not even std::min, for the reason given in kernels.h.
#pragma once

// Highway's assertions would abort, and need its library, of which we take only the headers.
#define HWY_IS_DEBUG_BUILD 0
#include <hwy/highway.h>

#include "kernels/kernels.h"

namespace ortolan::ORTOLAN_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vec = hn::Vec<Tag>;

inline constexpr Tag kTag;
inline constexpr int64_t kLanes = hn::MaxLanes(kTag);
inline constexpr int kRegisters = HWY_ARCH_X86 && kLanes < 16 ? 16 : 32;
inline constexpr int64_t kCacheLine = 64;
inline constexpr float kInfinity = __builtin_inff();

HWY_INLINE Vec splat(float value) {
  return hn::Set(kTag, value);
}

HWY_INLINE int64_t smaller(int64_t a, int64_t b) {
  return a < b ? a : b;
}

HWY_INLINE int64_t whole_vectors(int64_t count) {
  return (count + kLanes - 1) / kLanes * kLanes;
}

/// Access to all lanes of a vector.
struct Whole {
  static constexpr bool kIsWhole = true;

  static HWY_INLINE Vec load(const float* from) { return hn::LoadU(kTag, from); }
  static HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, kTag, to); }
  static HWY_INLINE Vec fill_rest(Vec value, Vec /*filler*/) { return value; }
};

/// Access to the first `count` lanes, at the end of a row. The others load as 0.
struct Partial {
  static constexpr bool kIsWhole = false;

  size_t count;

  HWY_INLINE Vec load(const float* from) const { return hn::LoadN(kTag, from, count); }
  HWY_INLINE void store(Vec value, float* to) const { hn::StoreN(value, kTag, to, count); }
  HWY_INLINE Vec fill_rest(Vec value, Vec filler) const {
    return hn::IfThenElse(hn::FirstN(kTag, count), value, filler);
  }
};

/// Calls `body(index, access)` for each vector of elements [first, last).
template <class Body>
HWY_INLINE void for_each_vector(int64_t first, int64_t last, const Body& body) {
  for (; first + kLanes <= last; first += kLanes) body(first, Whole{});
  if (first < last) body(first, Partial{static_cast<size_t>(last - first)});
}

/// Calls `body(0)` to `body(Count - 1)` without a loop, so that arrays indexed by it can live in registers.
template <int Count, class Body>
HWY_INLINE void unrolled(const Body& body) {
  if constexpr (Count > 0) {
    unrolled<Count - 1>(body);
    body(Count - 1);
  }
}

/// Calls `body.operator()<count>()`, for a count from 1 to Most.
template <int Most, class Body>
HWY_INLINE void with_constant(int64_t count, const Body& body) {
  if (count == Most) {
    body.template operator()<Most>();
  } else if constexpr (Most > 1) {
    with_constant<Most - 1>(count, body);
  }
}

/// Hides where a pointer came from. In an unrolled loop, GCC otherwise works out all addresses first, and spills them.
template <class T>
HWY_INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

/// `value` limited to [low, high]. A NaN stays.
HWY_INLINE Vec clamp(Vec value, Vec low, Vec high) {
#if HWY_ARCH_X86
  return hn::Min(high, hn::Max(low, value));  // With a NaN, these instructions give their second operand.
#else
  const Vec raised = hn::IfThenElse(hn::Lt(value, low), low, value);
  return hn::IfThenElse(hn::Gt(raised, high), high, raised);
#endif
}

/// NaN if either is, as in NumPy. A NaN with all bits set comes from or-ing in the mask.
HWY_INLINE Vec maximum(Vec a, Vec b) {
  return hn::Or(hn::Max(a, b), hn::VecFromMask(kTag, hn::IsEitherNaN(a, b)));
}

HWY_INLINE Vec minimum(Vec a, Vec b) {
  return hn::Or(hn::Min(a, b), hn::VecFromMask(kTag, hn::IsEitherNaN(a, b)));
}

/// Applies `finish` to the sums at (row, column).
template <class Access>
HWY_INLINE Vec finished(Vec sum, const Finish& finish, int64_t row, int64_t column, Access access) {
  unrolled<Finish::kMostAddends>([&](int i) {
    const Operand& addend = finish.addends[i];
    if (i < finish.addend_count) sum = hn::Add(sum, access.load(addend.data + row * addend.row_stride + column));
  });
  return finish.clamps ? clamp(sum, splat(finish.low), splat(finish.high)) : sum;
}

/// Stores `value(row, column, access)` times `factors`, finished.
template <class Value>
HWY_INLINE void store_scaled(const Value& value, const Operand factors, const Finish finish, const Block out) {
  for (int64_t row = 0; row < out.rows; ++row) {
    const float* of_row = factors.data + row * factors.row_stride;
    float* to = out.data + row * out.row_stride;
    for_each_vector(0, out.columns, [&](int64_t column, auto access) {
      const Vec factor = factors.column_stride == 0 ? splat(*of_row) : access.load(of_row + column);
      access.store(finished(hn::Mul(value(row, column, access), factor), finish, row, column, access), to + column);
    });
  }
}

}  // namespace ortolan::ORTOLAN_TARGET
