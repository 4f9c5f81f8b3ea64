// Products with weights of 2, 4 or 8 bits that have a scale for each block of k. They stay that small in memory.
#pragma once

#include "base/memory.h"
#include "base/threads.h"
#include "kernels/destination.h"

namespace ortolan {

/// The sizes of a matrix whose columns are each given as blocks, and the packing of its three arrays.
struct BlockFormat {
  static constexpr int64_t kSmallestBlock = 16;  // Every block size is a multiple of it.

  int64_t blocks() const;

  /// The bytes that `count` levels fill.
  int64_t bytes_for(int64_t count) const;

  /// Each takes a dense array, column after column. Levels share bytes, the lowest bits first.
  Memory pack_levels(const uint8_t* levels, Allocator allocate) const;
  Memory pack_reals(const float* one_per_block, Allocator allocate) const;
  Memory pack_zero_points(const uint8_t* levels, Allocator allocate) const;

  int64_t depth;
  int64_t columns;
  int64_t block_size;
  int bits;
};

struct BlockWeights {
  BlockFormat format;
  const uint8_t* levels;
  const float* scales;
  const uint8_t* whole_zero_points;
  const float* real_zero_points;  // With neither, they are the middle of the range.
};

/// How many bytes stand for each element of A. Three hold it as closely as float32 holds the largest of its run.
enum class ActivationBytes { One = 1, Three = 3 };

void multiply(Threads threads, const float* a, int64_t a_stride, ActivationBytes precision, const BlockWeights& b,
              const Destination& out);

}  // namespace ortolan
