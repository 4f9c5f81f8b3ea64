// With this before it, and again after it with AFTER_KERNEL defined, a generated kernel is C++ for the host.
#ifndef AFTER_KERNEL

#include <math.h>
#include <ucontext.h>

#define __global__
#define __grid_constant__

struct Coordinate {
  unsigned x;
};

static Coordinate threadIdx;
static Coordinate blockIdx;
static Coordinate blockDim;
static Coordinate gridDim;

inline float __uint_as_float(unsigned bits) {
  return __builtin_bit_cast(float, bits);
}

inline unsigned __float_as_uint(float x) {
  return __builtin_bit_cast(unsigned, x);
}

// The threads of a warp are coroutines, which take turns at each exchange.
static ucontext_t scheduler;
static ucontext_t lanes[32];
static float offered[2][32];
static unsigned exchanges[32];

inline float __shfl_xor_sync(unsigned /*mask*/, float value, int distance) {
  const unsigned lane = threadIdx.x % 32;
  const unsigned turn = exchanges[lane]++ % 2;
  offered[turn][lane] = value;
  swapcontext(&lanes[lane], &scheduler);
  return offered[turn][lane ^ distance];
}

#else

float widen(Half x) {
  return __builtin_bit_cast(_Float16, x.bits);
}

Half to_half(float x) {
  return {__builtin_bit_cast(unsigned short, static_cast<_Float16>(x))};
}

template <int N>
Arguments<N> arguments_of(void (*kernel)(Arguments<N>));

using KernelArguments = decltype(arguments_of(run));

static const KernelArguments* running;
static bool has_ended;

static void run_warp(unsigned first_thread) {
  constexpr int kStackBytes = 1 << 16;
  static char stacks[kWarp][kStackBytes];
  for (int lane = 0; lane < kWarp; ++lane) {
    getcontext(&lanes[lane]);
    lanes[lane].uc_stack = {stacks[lane], 0, kStackBytes};
    lanes[lane].uc_link = &scheduler;
    const auto run_lane = [] {
      run(*running);
      has_ended = true;
    };
    makecontext(&lanes[lane], run_lane, 0);
  }
  // The lanes of a warp make equally many exchanges, so they end in the same round.
  for (has_ended = false; !has_ended;) {
    for (int lane = 0; lane < kWarp; ++lane) {
      threadIdx.x = first_thread + lane;
      swapcontext(&scheduler, &lanes[lane]);
    }
  }
}

extern "C" const int kArgumentBytes = sizeof(KernelArguments);
extern "C" const int kArrayCount = sizeof(running->data) / sizeof(char*);

extern "C" void launch(const KernelArguments* arguments, unsigned blocks, unsigned threads, bool has_warps) {
  running = arguments;
  gridDim.x = blocks;
  blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (unsigned thread = 0; thread < threads; thread += has_warps ? kWarp : 1) {
      threadIdx.x = thread;
      has_warps ? run_warp(thread) : run(*arguments);
    }
  }
}

#endif
