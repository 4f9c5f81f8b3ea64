// What comes before every generated kernel. NVRTC compiles it without any header, and with all functions on the device.
//
// A kernel walks N arrays together. Their sizes and strides are arguments, so a new shape compiles nothing.

using Int = long long;

constexpr int kMostAxes = 8;
constexpr int kWarp = 32;

template <int N>
struct Space {
  Int count;
  Int rank;
  Int sizes[kMostAxes];
  Int strides[N][kMostAxes];
};

struct Fault {
  Int has_happened;
  Int index;
  Int axis_size;
};

/// kernel_call.cc lays this out on the host.
template <int N>
struct Arguments {
  char* data[N];
  Space<N> outer;
  Space<N> inner;  // The elements of a row, for the kernels that have rows.
  Int numbers[15];
  double real;
  Fault* fault;
};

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

float widen(Half x);
Half to_half(float x);

#ifdef __CUDA_ARCH__
float widen(Half x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

Half to_half(float x) {
  Half narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
  return narrow;
}
#endif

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
    return to_half(static_cast<float>(x));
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

/// One place in all the arrays.
template <int N>
struct Place {
  template <class T = float>
  T& at(int array) const {
    return reinterpret_cast<T*>(arguments.data[array])[offsets[array]];
  }

  Place moved(const Space<N>& space, Int index) const {
    // Division is several times quicker in 32 bits.
    return space.count >> 32 == 0 ? moved_by(space, static_cast<unsigned>(index)) : moved_by(space, index);
  }

  template <class Index>
  Place moved_by(const Space<N>& space, Index index) const {
    Place place = *this;
    for (int axis = static_cast<int>(space.rank) - 1; axis >= 0; --axis) {
      const Index rest = axis == 0 ? 0 : index / static_cast<Index>(space.sizes[axis]);
      const Int position = index - rest * static_cast<Index>(space.sizes[axis]);
      for (int array = 0; array < N; ++array) place.offsets[array] += position * space.strides[array][axis];
      index = rest;
    }
    return place;
  }

  const Arguments<N>& arguments;
  Int offsets[N];
};

/// Each place of the outer space goes to `Together` threads.
template <int Together, int N, class Visit>
void for_each_place(const Arguments<N>& arguments, Visit visit) {
  const Int first = (Int{blockIdx.x} * blockDim.x + threadIdx.x) / Together;
  const Int step = Int{gridDim.x} * blockDim.x / Together;
  for (Int index = first; index < arguments.outer.count; index += step)
    visit(Place<N>{arguments, {}}.moved(arguments.outer, index));
}

/// The threads of a warp share the elements of the row that starts at `row`.
template <int N, class Visit>
void for_each_in_row(const Place<N>& row, Visit visit) {
  const Space<N>& inner = row.arguments.inner;
  for (Int index = threadIdx.x % kWarp; index < inner.count; index += kWarp) visit(row.moved(inner, index));
}

/// Combines `term(x)` over the row of array 1. Every thread of the warp gets the result.
template <int N, class Combine, class Term>
float fold_row(const Place<N>& row, float total, Combine combine, Term term) {
  for_each_in_row(row, [&](const Place<N>& place) { total = combine(total, term(place.at(1))); });
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    total = combine(total, __shfl_xor_sync(~0U, total, distance));
  return total;
}

template <int N, class Term>
float row_sum(const Place<N>& row, Term term) {
  return fold_row(row, 0, [](float a, float b) { return a + b; }, term);
}

template <int N>
float row_maximum(const Place<N>& row, float sign = 1) {
  return sign *
         fold_row(row, -infinity(), [](float a, float b) { return maximum(a, b); }, [=](float x) { return sign * x; });
}

template <int N>
float row_length(const Place<N>& row) {
  return static_cast<float>(row.arguments.inner.count);
}

template <int N>
void set_result(const Place<N>& row, float result) {
  if (threadIdx.x % kWarp == 0) row.at(0) = result;
}

template <int N>
float row_sum_of(const Place<N>& row, bool squares, float centre = 0) {
  return row_sum(row, [=](float x) { return squares ? (x - centre) * (x - centre) : x; });
}

inline void softmax(const Place<2>& row, bool gives_logarithms, bool zeroes_nan) {
  const float largest = row_maximum(row);
  const float total = row_sum(row, [=](float x) { return expf(x - largest); });
  for_each_in_row(row, [&](const Place<2>& place) {
    const float shifted = place.at(1) - largest;
    const float result = gives_logarithms ? shifted - logf(total) : expf(shifted) / total;
    place.at(0) = zeroes_nan && result != result ? 0 : result;
  });
}

inline void normalize(const Place<4>& row, bool subtracts_mean) {
  const float mean = subtracts_mean ? row_sum_of(row, false) / row_length(row) : 0;
  const float factor =
      1 / sqrtf(row_sum_of(row, true, mean) / row_length(row) + static_cast<float>(row.arguments.real));
  for_each_in_row(
      row, [&](const Place<4>& place) { place.at(0) = (place.at(1) - mean) * factor * place.at(2) + place.at(3); });
}

template <class T, class Index>
void gather(const Place<3>& place) {
  const Int size = place.arguments.numbers[0];
  const Int index = place.at<Index>(2);
  if (index < -size || index >= size) {
    *place.arguments.fault = {1, index, size};
    place.at<T>(0) = {};
  } else {
    place.at<T>(0) = (&place.at<T>(1))[(index < 0 ? index + size : index) * place.arguments.numbers[1]];
  }
}

struct WindowAxis {
  Int taps;
  Int dilation;
  Int pad;
  Int size;
  Int stride_in_memory;
};

/// Arrays 2 to 4 have no memory: their offsets are where the window starts along each axis of the padded image.
template <int Axis = 0>
float pool(const Place<5>& place, bool is_max, Int offset = 0) {
  if constexpr (Axis == 3) {
    return (&place.at(1))[offset];
  } else {
    const Int* numbers = place.arguments.numbers + 5 * Axis;
    const WindowAxis axis{numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};
    float total = is_max ? -infinity() : 0;
    for (Int tap = 0; tap < axis.taps; ++tap) {
      const Int position = place.offsets[2 + Axis] - axis.pad + tap * axis.dilation;
      if (position < 0 || position >= axis.size) continue;
      const float part = pool<Axis + 1>(place, is_max, offset + position * axis.stride_in_memory);
      total = is_max ? maximum(total, part) : total + part;
    }
    return total;
  }
}
