// A warp's products on the tensor cores, in pieces of 16 rows or columns that are 32 bytes deep.
#pragma once

#include <numbers.cuh>

constexpr int kSide = 16;
constexpr int kSliceBytes = 32;

inline unsigned lane() {
  return threadIdx.x % kWarp;
}

/// A thread's share of 16 x 16 sums.
struct Square {
  static unsigned row(int i) { return lane() / 4 + i / 2 % 2 * 8; }
  static unsigned column(int i) { return lane() % 4 * 2 + i % 2 + i / 4 * 8; }

  void store(float* corner, int line) const {
    for (int i = 0; i < 8; i += 2)
      *reinterpret_cast<Pack<float, 2>*>(corner + row(i) * line + column(i)) = {{sums[i], sums[i + 1]}};
  }

  float sums[8];
};

struct Words {
  unsigned words[4];
};

// Each of these reads 16 lines of shared memory.

inline Words load_rows(const char* corner, int line_bytes) {
  Words rows;
  load_matrices<false>(rows.words, corner + lane() % 16 * line_bytes + lane() / 16 * kChunkBytes);
  return rows;
}

inline Words load_columns(const char* corner, int line_bytes) {
  Words columns;
  load_matrices<false>(columns.words,
                       corner + (lane() % 8 + lane() / 16 * 8) * line_bytes + lane() / 8 % 2 * kChunkBytes);
  return columns;
}

/// For narrow floats: the columns run across the lines.
inline Words load_crossed_columns(const char* corner, int line_bytes) {
  Words columns;
  load_matrices<true>(columns.words, corner + lane() % 16 * line_bytes + lane() / 16 * kChunkBytes);
  return columns;
}

/// With `Splits`, each float is the sum of two TF32 numbers, and three products of those are as close as float32's one.
template <class T, bool Splits>
struct Fragment {
  Fragment() = default;
  Fragment(const Words& given) {
    // An infinity goes to the low part, where it meets no zero but the other operand's own.
    constexpr float kLargestTf32 = 0x1.ffcp127f;
    constexpr unsigned kTf32Bits = 0xffffe000;
    for (int i = 0; i < 4; ++i) {
      const float x = __uint_as_float(given.words[i]);
      high[i] = kIsNarrow<T> ? given.words[i] : round_to_tf32(Splits ? at_most_in_size(x, kLargestTf32) : x);
      low[i] = __float_as_uint(x - __uint_as_float(high[i] & kTf32Bits));
    }
  }

  unsigned high[4];
  unsigned low[4];
};

/// The tensor cores round their sums towards zero, so with `Splits` a square should take only a few products.
template <class T, bool Splits>
void multiply_add(Square& square, const Fragment<T, Splits>& rows, const Fragment<T, Splits>& columns) {
  for (int half = 0; half < 2; ++half) {
    float* sums = square.sums + 4 * half;
    if constexpr (Splits) {
      multiply_tf32s(sums, rows.low, columns.high + 2 * half);
      multiply_tf32s(sums, rows.high, columns.low + 2 * half);
    }
    if constexpr (kIsSame<T, float>) multiply_tf32s(sums, rows.high, columns.high + 2 * half);
    if constexpr (kIsSame<T, Half>) multiply_halves(sums, rows.high, columns.high + 2 * half);
    if constexpr (kIsSame<T, BFloat16>) multiply_bfloat16s(sums, rows.high, columns.high + 2 * half);
  }
}

/// The blocks of a cluster each compute a part of the same results, and then read each other's shared memory.
struct Cluster {
  void sync() const { size > 1 ? sync_cluster() : __syncthreads(); }

  /// No block may end while another reads its memory.
  void leave() const {
    if (size > 1) sync_cluster();
  }

  unsigned size;
  unsigned rank;
};
