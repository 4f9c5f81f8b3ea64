// Walking N arrays together, a pack at a time.
#pragma once

#include <numbers.cuh>

/// Where a pack starts in all the arrays.
template <int N, int Width>
struct Place {
  /// Pack number `index` of `space`, which begins at `origin`. Past its end, the pack is empty.
  Place(char* const* data, const Space<N>& space, Int index, const Int* origin = nullptr) : data(data), space(&space) {
    const bool is_inside = index < space.count;
    const Int first = take_position(index, 0) * Width;
    count = is_inside ? static_cast<int>(least<Int>(Width, space.length - first)) : 0;
    for (int array = 0; array < N; ++array) offsets[array] = (origin ? origin[array] : 0) + first * step(array);
#pragma unroll 1
    for (int axis = 1; axis < space.rank; ++axis) {
      const Int position = take_position(index, axis);
      for (int array = 0; array < N; ++array) offsets[array] += position * space.strides[array][axis];
    }
  }

  Int step(int array) const { return space->strides[array][0]; }

  template <class T>
  T* start(int array) const {
    return reinterpret_cast<T*>(data[array]) + offsets[array];
  }

  template <class T>
  Pack<T, Width> load(int array, Int shift = 0) const {
    return Pack<T, Width>::load(start<T>(array) + shift, step(array), count);
  }

  template <class T>
  void store(int array, const Pack<T, Width>& pack) const {
    pack.store(start<T>(array), step(array), count);
  }

  char* const* data;
  const Space<N>* space;
  Int offsets[N];
  int count;

 private:
  /// Divides `index` by the size of the axis, and returns the remainder.
  Int take_position(Int& index, int axis) const {
    if (axis + 1 == space->rank) return index;
    const Int size = space->sizes[axis];
    const Int quotient = static_cast<Int>(__umul64hi(index, space->reciprocals[axis]));  // Or 1 less.
    const Int remainder = index - quotient * size;
    index = remainder < size ? quotient : quotient + 1;
    return remainder < size ? remainder : remainder - size;
  }
};

template <int Width, int N, class Settings, class Visit>
void for_each_place(const Arguments<N, Settings>& arguments, Visit visit) {
#pragma unroll 1
  for (Int index = Int{blockIdx.x} * kBlockThreads + threadIdx.x; index < arguments.outer.count;
       index += Int{gridDim.x} * kBlockThreads) {
    const Place<N, Width> place(arguments.data, arguments.outer, index);
    wait_for_earlier_kernels();
    visit(place);
  }
}
