// With this in place of its namesake, a generated kernel is C++ for the host. It follows NVIDIA's manual of PTX.
#pragma once

#include <math.h>
#include <scheduler.h>
#include <string.h>

#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define threadIdx (scheduler->thread->number)
#define blockIdx (scheduler->thread->block)
#define gridDim (scheduler->thread->blocks)

static Scheduler* scheduler;

template <class Arguments>
Arguments arguments_of(void (*kernel)(Arguments));

template <auto Function>
constexpr Kernel kernel_of() {
  using Arguments = decltype(arguments_of(Function));
  const auto run = [](Scheduler& own, const void* arguments) {
    scheduler = &own;
    Function(*static_cast<const Arguments*>(arguments));
  };
  return {run, sizeof(Arguments), sizeof(Arguments::data) / sizeof(char*)};
}

inline float __uint_as_float(unsigned bits) {
  return __builtin_bit_cast(float, bits);
}

inline unsigned __float_as_uint(float x) {
  return __builtin_bit_cast(unsigned, x);
}

inline unsigned __umulhi(unsigned a, unsigned b) {
  return static_cast<unsigned long long>(a) * b >> 32;
}

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

inline unsigned own_lane() {
  return threadIdx.x % 32;
}

inline float __shfl_xor_sync(unsigned /*mask*/, float value, int distance) {
  const Scheduler::Offers& offers = scheduler->exchange({__float_as_uint(value)});
  return __uint_as_float(offers[own_lane() ^ distance][0]);
}

inline void __syncthreads() {
  scheduler->meet(Scheduler::Group::Block);
}

inline void sync_cluster() {
  scheduler->meet(Scheduler::Group::Cluster);
}

inline float half_to_float(unsigned short bits) {
  return __builtin_bit_cast(_Float16, bits);
}

inline unsigned short float_to_half(float x) {
  return __builtin_bit_cast(unsigned short, static_cast<_Float16>(x));
}

inline float quick_exp(float x) {
  return exp2f(x * 1.44269504f);
}

inline float quick_reciprocal(float x) {
  return 1 / x;
}

inline void wait_for_earlier_kernels() {}

inline char* shared_memory() {
  return scheduler->thread->shared_memory;
}

inline const float* in_block(const float* memory, unsigned block) {
  return memory + (scheduler->shared_memory_of(block) - shared_memory()) / 4;
}

/// To the nearest number whose lowest bits are 0.
inline unsigned rounded(float x, int dropped_bits) {
  const unsigned bits = __float_as_uint(x);
  const unsigned half = (1U << (dropped_bits - 1)) - 1 + (bits >> dropped_bits & 1);
  return (x != x ? ~0U : bits + half) >> dropped_bits << dropped_bits;
}

inline unsigned round_to_tf32(float x) {
  return rounded(x, 13);
}

inline float at_most_in_size(float x, float limit) {
  return copysignf(fminf(fabsf(x), limit), x);
}

template <bool IsBFloat16>
unsigned to_narrow_pair(float first, float second) {
  if (IsBFloat16) return rounded(first, 16) >> 16 | rounded(second, 16);
  return float_to_half(first) | unsigned{float_to_half(second)} << 16;
}

inline void start_copy(void* to, const void* from, bool is_there) {
  scheduler->start_copy(to, is_there ? from : nullptr);
}

inline void end_copy_group() {
  scheduler->end_copy_group();
}

template <int Pending>
void wait_for_copies() {
  scheduler->wait_for_copies(Pending);
}

template <bool Transposes>
void load_matrices(unsigned (&words)[4], const void* row) {
  unsigned own[Scheduler::kOfferedWords];
  memcpy(own, row, 16);
  const Scheduler::Offers& rows = scheduler->exchange(own);
  const unsigned group = own_lane() / 4;
  const unsigned member = own_lane() % 4;
  for (int matrix = 0; matrix < 4; ++matrix) {
    const auto crossed = [&](unsigned line) { return rows[8 * matrix + line][group / 2] >> group % 2 * 16 & 0xffff; };
    words[matrix] = Transposes ? crossed(2 * member) | crossed(2 * member + 1) << 16 : rows[8 * matrix + group][member];
  }
}

/// `product_of` takes a word of each operand.
template <class ProductOf>
void multiply(float* sums, const unsigned* a, const unsigned* b, ProductOf product_of) {
  const Scheduler::Offers& offers = scheduler->exchange({a[0], a[1], a[2], a[3], b[0], b[1]});
  for (int i = 0; i < 4; ++i) {
    const unsigned row = own_lane() / 4;
    const unsigned column = own_lane() % 4 * 2 + i % 2;
    double total = sums[i];
    for (int word = 0; word < 8; ++word)
      total +=
          product_of(offers[4 * row + word % 4][i / 2 + word / 4 * 2], offers[4 * column + word % 4][4 + word / 4]);
    sums[i] = static_cast<float>(total);
  }
}

inline void multiply_halves(float* sums, const unsigned* a, const unsigned* b) {
  multiply(sums, a, b, [](unsigned x, unsigned y) {
    return half_to_float(x) * half_to_float(y) + half_to_float(x >> 16) * half_to_float(y >> 16);
  });
}

inline void multiply_bfloat16s(float* sums, const unsigned* a, const unsigned* b) {
  multiply(sums, a, b, [](unsigned x, unsigned y) {
    return __uint_as_float(x << 16) * __uint_as_float(y << 16) +
           __uint_as_float(x >> 16 << 16) * __uint_as_float(y >> 16 << 16);
  });
}

inline void multiply_tf32s(float* sums, const unsigned* a, const unsigned* b) {
  multiply(sums, a, b,
           [](unsigned x, unsigned y) { return __uint_as_float(x >> 13 << 13) * __uint_as_float(y >> 13 << 13); });
}
