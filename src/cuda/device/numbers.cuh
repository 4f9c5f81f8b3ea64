// Element types, and packs of elements that are moved together.
#pragma once

#include <arguments.h>

#include <hardware.cuh>

using namespace ortolan::cuda;

struct Half {
  unsigned short bits;
};

struct BFloat16 {
  unsigned short bits;
};

template <class A, class B>
constexpr bool kIsSame = false;
template <class A>
constexpr bool kIsSame<A, A> = true;

template <class T>
constexpr bool kIsNarrow = kIsSame<T, Half> || kIsSame<T, BFloat16>;

inline float infinity() {
  return __uint_as_float(0x7f800000);
}

inline float widen(BFloat16 x) {
  return __uint_as_float(unsigned{x.bits} << 16);
}

inline BFloat16 to_bfloat16(float x) {
  const unsigned bits = __float_as_uint(x);
  const unsigned rounded = x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
  return {static_cast<unsigned short>(rounded >> 16)};
}

inline float widen(Half x) {
  return half_to_float(x.bits);
}

/// As base/convert.h: NaN becomes 0, what 64 bits cannot hold saturates, and narrow integers then wrap.
template <class To>
To to_integer(float x) {
  constexpr bool kIsSigned = static_cast<To>(-1) < 0;
  constexpr auto kHighest = static_cast<To>(~0ULL >> (64 - 8 * sizeof(To) + kIsSigned));
  if (fabsf(x) < 0x1p63f) return static_cast<To>(static_cast<Int>(x));
  if (kIsSame<To, unsigned long long> && x > 0 && x < 0x1p64f) return static_cast<To>(x);
  return x != x ? 0 : x > 0 ? kHighest : static_cast<To>(kIsSigned ? ~kHighest : 0);
}

template <class To, class From>
To convert(From x) {
  if constexpr (kIsSame<To, From>) {
    return x;
  } else if constexpr (kIsNarrow<From>) {
    return convert<To>(widen(x));
  } else if constexpr (kIsSame<To, Half>) {
    return {float_to_half(static_cast<float>(x))};
  } else if constexpr (kIsSame<To, BFloat16>) {
    return to_bfloat16(static_cast<float>(x));
  } else if constexpr (kIsSame<From, float> && !kIsSame<To, bool>) {
    return to_integer<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

// In these a NaN wins.

template <class T>
T minimum(T a, T b) {
  return a < b || a != a ? a : b;
}

template <class T>
T maximum(T a, T b) {
  return a > b || a != a ? a : b;
}

inline float clamp(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

inline float sigmoid(float x) {
  return quick_reciprocal(1 + quick_exp(-x));
}

template <class Number>
constexpr Number least(Number a, Number b) {
  return a < b ? a : b;
}

inline unsigned operator/(unsigned number, const Divisor& divisor) {
  return (__umulhi(number, divisor.multiplier) + number) >> divisor.shift;
}

inline unsigned operator%(unsigned number, const Divisor& divisor) {
  return number - number / divisor * divisor.value;
}

template <class T>
constexpr int kPerChunk = kChunkBytes / sizeof(T);

template <class T, int Width>
struct alignas(least<int>(sizeof(T) * Width, kChunkBytes)) Pack {
  static const Pack& at(const void* memory) { return *static_cast<const Pack*>(memory); }

  /// Whether `count` elements, `step` apart, can be moved as a whole.
  static bool lies_at(const T* first, Int step, int count) {
    return step == 1 && count == Width && reinterpret_cast<unsigned long long>(first) % alignof(Pack) == 0;
  }

  /// With zeros after the first `count`.
  static Pack load(const T* first, Int step, int count) {
    if (lies_at(first, step, count)) return at(first);
    Pack pack{};
    for (int i = 0; i < Width; ++i) {
      if (i < count) pack[i] = first[i * step];
    }
    return pack;
  }

  void store(T* first, Int step, int count) const {
    if (lies_at(first, step, count)) {
      *reinterpret_cast<Pack*>(first) = *this;
      return;
    }
    for (int i = 0; i < Width; ++i) {
      if (i < count) first[i * step] = elements[i];
    }
  }

  template <class To>
  Pack<To, Width> as() const {
    Pack<To, Width> converted;
    for (int i = 0; i < Width; ++i) converted[i] = convert<To>(elements[i]);
    return converted;
  }

  T& operator[](int i) { return elements[i]; }
  T operator[](int i) const { return elements[i]; }

  T elements[Width];
};

template <class T, int Width>
void operator+=(Pack<float, Width>& sums, Pack<T, Width> more) {
  for (int i = 0; i < Width; ++i) sums[i] += convert<float>(more[i]);
}
