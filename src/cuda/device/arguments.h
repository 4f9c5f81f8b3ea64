// What the host tells the kernels. Sizes and strides are all here, so a new shape compiles nothing.
//
// This folder is compiled by NVRTC, without any standard header and with all functions on the device. The host shares
// only this file.
#pragma once

namespace ortolan::cuda {

using Int = long long;

constexpr int kMostAxes = 8;
constexpr int kWarp = 32;
constexpr int kBlockThreads = 128;
constexpr int kChunkBytes = 16;  // The most that a thread moves at once.

/// Loops over N arrays, innermost first. The first takes a pack of elements at a time.
template <int N>
struct Space {
  Int count;   // Of packs.
  Int length;  // Of the first loop, in elements.
  Int rank;
  Int sizes[kMostAxes];
  Int reciprocals[kMostAxes];  // (2^64 - 1) / size
  Int strides[N][kMostAxes];
};

/// kernel_call.cc lays this out on the host.
template <int N, class Settings>
struct Arguments {
  char* data[N];
  Space<N> outer;
  Space<N> inner;  // The elements of a row, for the kernels that have rows.
  Settings settings;
};

struct NoSettings {};

struct Fault {
  Int has_happened;
  Int index;
  Int axis_size;
};

struct GatherSettings {
  Int axis_size;
  Int axis_stride;
  Fault* fault;
};

constexpr int kRowBlockThreads = 256;
constexpr int kRowPack = 8;

/// A row is shared by `team` threads, whose numbers are `spacing` apart. Both are powers of 2.
struct RowSettings {
  unsigned team;
  unsigned spacing;
  float length;
  float epsilon;
};

struct WindowAxis {
  Int taps;
  Int dilation;
  Int pad;
  Int size;
  Int stride_in_memory;
};

struct PoolSettings {
  WindowAxis axes[3];
};

/// What a kernel does to a sum. The bias is added after the factor.
struct Ending {
  float factor;
  int activation;  // An Opcode.
  float alpha;
  float beta;
  bool adds_residual_first;
  bool adds_residual_last;
};

struct DepthwiseSettings {
  WindowAxis axes[2];
  Int tap_stride;
  Ending ending;
};

/// For numbers below 2^31, the quotient is (the high word of number * multiplier, plus number) >> shift.
struct Divisor {
  unsigned value;
  unsigned multiplier;
  unsigned shift;
};

struct ImageAxis {
  Divisor outputs;
  unsigned size;
  unsigned step;
  unsigned dilation;
  unsigned pad;
  unsigned stride_in_memory;
};

/// Rows are padded by a chunk in shared memory, which spreads any 8 of them over all its banks.
constexpr int padded_line(int bytes) {
  return bytes + kChunkBytes;
}

/// Sums are passed through shared memory in rows of this many floats.
constexpr int line_of_sums(int columns) {
  return columns + 8;
}

constexpr int kStepBytes = 128;  // How much of each row and column a tile multiplies at a time.

/// A convolution as a product: rows are output pixels, and the depth runs over taps and then channels.
struct TileArguments {
  enum { kImage, kWeights, kOut, kBias, kResidual };

  char* data[5];
  unsigned rows;
  unsigned columns;
  unsigned depth;
  Divisor tiles_across;
  Divisor parts;  // The blocks of a cluster, which share out the depth of one tile.
  unsigned steps_per_part;
  Divisor channels;
  Divisor taps_across;
  ImageAxis down;
  ImageAxis across;
  unsigned image_stride;
  unsigned channel_stride;
  unsigned weight_stride;
  unsigned out_stride;
  unsigned residual_stride;
  Ending ending;
};

constexpr int keys_per_step(int element_bytes) {
  return kStepBytes / element_bytes;
}

struct AttentionSettings {
  enum { kQueries, kKeys, kValues, kOut, kMask };

  int rows;
  int length;
  int depth;
  int width;
  Divisor row_tiles;
  Divisor parts;  // The blocks of a cluster, which share out the keys.
  int keys_per_part;
  Int line_strides[5];
  int mask_step;
  float scale;
  bool zeroes_nan_rows;
};

}  // namespace ortolan::cuda
