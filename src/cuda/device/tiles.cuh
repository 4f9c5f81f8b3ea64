// Convolutions and matrix products. A block makes a tile of the output, with its ending.
#pragma once

#include <ending.cuh>
#include <fragments.cuh>

constexpr int kLineBytes = padded_line(kStepBytes);
constexpr int kChunksPerLine = kStepBytes / kChunkBytes;
constexpr int kLinesAtOnce = kBlockThreads / kChunksPerLine;

/// Brings a step of the tile's rows, and after them of its columns, into shared memory. With `IsScattered` the
/// operands need no alignment, and the image may have any layout.
template <class T, int Rows, int Columns, bool IsScattered>
class TileLoader {
 public:
  TileLoader(const TileArguments& arguments, unsigned first_row, unsigned first_column)
      : arguments_(arguments), first_column_(first_column + own_line()) {
    constexpr unsigned kFarOutside = 1U << 31;
    const ImageAxis& down = arguments.down;
    const ImageAxis& across = arguments.across;
    for (int i = 0; i < kOwnRows; ++i) {
      const unsigned row = first_row + own_line() + i * kLinesAtOnce;
      const unsigned line = row / across.outputs;
      Spot& corner = corners_[i];
      corner.y = row < arguments.rows ? line % down.outputs * down.step - down.pad : kFarOutside;
      corner.x = row % across.outputs * across.step - across.pad;
      corner.offset = line / down.outputs * arguments.image_stride + corner.y * down.stride_in_memory +
                      corner.x * across.stride_in_memory;
    }
  }

  void load(char* stage, unsigned step) const {
    const unsigned chunk = threadIdx.x % kChunksPerLine;
    char* own = stage + own_line() * kLineBytes + chunk * kChunkBytes;
    const unsigned term = (step * kChunksPerLine + chunk) * kWidth;
    load_rows(own, term);
    load_columns(own + Rows * kLineBytes, term);
  }

 private:
  static constexpr int kWidth = kPerChunk<T>;
  static constexpr int kOwnRows = Rows / kLinesAtOnce;
  using Chunk = Pack<T, kWidth>;

  /// In the padding these wrap around.
  struct Spot {
    unsigned y;
    unsigned x;
    unsigned offset;
  };

  static unsigned own_line() { return threadIdx.x / kChunksPerLine; }
  static Chunk& chunk_of(char* own, int i) { return *reinterpret_cast<Chunk*>(own + i * kLinesAtOnce * kLineBytes); }

  /// From the corner of a window.
  Spot spot_of(unsigned term) const {
    constexpr unsigned kOutside = 1U << 30;
    const unsigned tap = term / arguments_.channels;
    const unsigned y = tap / arguments_.taps_across * arguments_.down.dilation;
    const unsigned x = tap % arguments_.taps_across * arguments_.across.dilation;
    return {y, term < arguments_.depth ? x : kOutside,
            y * arguments_.down.stride_in_memory + x * arguments_.across.stride_in_memory +
                term % arguments_.channels * arguments_.channel_stride};
  }

  bool is_inside(const Spot& corner, const Spot& spot) const {
    return (corner.y + spot.y < arguments_.down.size) & (corner.x + spot.x < arguments_.across.size);
  }

  void load_rows(char* own, unsigned term) const {
    const T* image = reinterpret_cast<const T*>(arguments_.data[TileArguments::kImage]);
    if constexpr (IsScattered) {
      Chunk chunks[kOwnRows]{};
      for (int element = 0; element < kWidth; ++element) {
        const Spot spot = spot_of(term + element);
        for (int i = 0; i < kOwnRows; ++i) {
          if (is_inside(corners_[i], spot)) chunks[i][element] = image[corners_[i].offset + spot.offset];
        }
      }
      for (int i = 0; i < kOwnRows; ++i) chunk_of(own, i) = chunks[i];
    } else {
      const Spot spot = spot_of(term);
      for (int i = 0; i < kOwnRows; ++i)
        start_copy(&chunk_of(own, i), image + (corners_[i].offset + spot.offset), is_inside(corners_[i], spot));
    }
  }

  void load_columns(char* own, unsigned term) const {
    const T* weights = reinterpret_cast<const T*>(arguments_.data[TileArguments::kWeights]);
    constexpr int kOwnColumns = Columns / kLinesAtOnce;
    Chunk chunks[kOwnColumns];
    for (int i = 0; i < kOwnColumns; ++i) {
      const unsigned column = first_column_ + i * kLinesAtOnce;
      const T* first = weights + (column * arguments_.weight_stride + term);
      const int count = column < arguments_.columns ? static_cast<int>(arguments_.depth - term) : 0;
      if constexpr (IsScattered) chunks[i] = Chunk::load(first, 1, least(count, kWidth));
      if constexpr (!IsScattered) start_copy(&chunk_of(own, i), first, count > 0);
    }
    for (int i = 0; IsScattered && i < kOwnColumns; ++i) chunk_of(own, i) = chunks[i];
  }

  const TileArguments& arguments_;
  unsigned first_column_;
  Spot corners_[kOwnRows];
};

/// A warp's share of the tile's sums.
template <class T, bool Splits, int Rows, int Columns, int WarpsDown>
class TileSums {
 public:
  void add_step(const char* stage) {
    Square partial[kDown][kAcross]{};
    Square(&targets)[kDown][kAcross] = Splits ? partial : squares_;
#pragma unroll
    for (int slice = 0; slice < kStepBytes; slice += kSliceBytes) {
      Fragment<T, Splits> columns[kAcross];
      for (int x = 0; x < kAcross; ++x)
        columns[x] = load_columns(stage + (Rows + left() + x * kSide) * kLineBytes + slice, kLineBytes);
#pragma unroll
      for (int y = 0; y < kDown; ++y) {
        const Fragment<T, Splits> rows = load_rows(stage + (top() + y * kSide) * kLineBytes + slice, kLineBytes);
        for (int x = 0; x < kAcross; ++x) multiply_add(targets[y][x], rows, columns[x]);
      }
    }
    for_each_square([&](int y, int x) {
      for (int i = 0; Splits && i < 8; ++i) squares_[y][x].sums[i] += partial[y][x].sums[i];
    });
  }

  void store(float* tile) const {
    constexpr int kLine = line_of_sums(Columns);
    for_each_square(
        [&](int y, int x) { squares_[y][x].store(tile + (top() + y * kSide) * kLine + left() + x * kSide, kLine); });
  }

 private:
  static constexpr int kWarpsAcross = kBlockThreads / kWarp / WarpsDown;
  static constexpr int kDown = Rows / WarpsDown / kSide;
  static constexpr int kAcross = Columns / kWarpsAcross / kSide;

  static unsigned top() { return threadIdx.x / kWarp / kWarpsAcross * kDown * kSide; }
  static unsigned left() { return threadIdx.x / kWarp % kWarpsAcross * kAcross * kSide; }

  template <class Visit>
  static void for_each_square(Visit visit) {
#pragma unroll
    for (int square = 0; square < kDown * kAcross; ++square) visit(square / kAcross, square % kAcross);
  }

  Square squares_[kDown][kAcross]{};
};

/// Turns the sums in the cluster's shared memory into output. A thread keeps to one chunk of columns.
template <class T, int Rows, int Columns>
class TileWriter {
 public:
  TileWriter(const TileArguments& arguments, Cluster cluster, unsigned first_row, unsigned first_column)
      : arguments_(arguments),
        cluster_(cluster),
        first_row_(first_row),
        column_(first_column + own_column()),
        count_(least(static_cast<int>(arguments.columns - column_), kWidth)),
        bias_(Chunk::load(array(TileArguments::kBias), 1, arguments.data[TileArguments::kBias] ? count_ : 0)) {}

  /// It comes to lie after the sums.
  void start_fetching_residual() const {
    if (arguments_.data[TileArguments::kResidual] == nullptr) return;
    for_each_own_row([&](unsigned row) {
      const T* source = array(TileArguments::kResidual) + (first_row_ + row) * arguments_.residual_stride;
      start_copy(residual_of(row), source, true);
    });
    end_copy_group();
  }

  void write() const {
    const bool has_residual = arguments_.data[TileArguments::kResidual] != nullptr;
    for_each_own_row([&](unsigned row) {
      const float* own = reinterpret_cast<float*>(shared_memory()) + row * line_of_sums(Columns) + own_column();
      const Chunk residual = has_residual ? Chunk::at(residual_of(row)) : Chunk{};
      ended(total_of(own), bias_, residual, arguments_.ending)
          .store(array(TileArguments::kOut) + (first_row_ + row) * arguments_.out_stride, 1, count_);
    });
  }

 private:
  static constexpr int kWidth = kPerChunk<T>;
  static constexpr int kChunksAcross = Columns / kWidth;
  static constexpr int kRowsAtOnce = kBlockThreads / kChunksAcross;
  using Chunk = Pack<T, kWidth>;
  using Floats = Pack<float, kWidth>;

  static unsigned own_column() { return threadIdx.x % kChunksAcross * kWidth; }

  static T* residual_of(unsigned row) {
    return reinterpret_cast<T*>(shared_memory() + Rows * line_of_sums(Columns) * sizeof(float)) + row * Columns +
           own_column();
  }

  T* array(int index) const { return reinterpret_cast<T*>(arguments_.data[index]) + column_; }

  template <class Visit>
  void for_each_own_row(Visit visit) const {
    const unsigned end = count_ > 0 ? least<unsigned>(Rows, arguments_.rows - first_row_) : 0;
#pragma unroll 1
    for (unsigned row = cluster_.rank * kRowsAtOnce + threadIdx.x / kChunksAcross; row < end;
         row += cluster_.size * kRowsAtOnce)
      visit(row);
  }

  Floats total_of(const float* own) const {
    if (cluster_.size == 1) return Floats::at(own);
    Floats total{};
#pragma unroll 4
    for (unsigned part = 0; part < cluster_.size; ++part) total += Floats::at(in_block(own, part));
    return total;
  }

  const TileArguments& arguments_;
  Cluster cluster_;
  unsigned first_row_;
  unsigned column_;
  int count_;
  Chunk bias_;
};

/// While one stage of shared memory is multiplied, the others are on their way.
template <class T, bool Splits, int Rows, int Columns, int WarpsDown, int Stages, bool IsScattered>
void multiply_tile(const TileArguments& arguments) {
  const Cluster cluster{arguments.parts.value, blockIdx.x % arguments.parts};
  const unsigned tile = blockIdx.x / arguments.parts;
  const unsigned first_row = tile / arguments.tiles_across * Rows;
  const unsigned first_column = tile % arguments.tiles_across * Columns;
  const int steps = static_cast<int>(arguments.steps_per_part);
  const auto stage_of = [](unsigned step) { return shared_memory() + step % Stages * (Rows + Columns) * kLineBytes; };
  const TileLoader<T, Rows, Columns, IsScattered> loader(arguments, first_row, first_column);
  wait_for_earlier_kernels();

  const TileWriter<T, Rows, Columns> writer(arguments, cluster, first_row, first_column);
  TileSums<T, Splits, Rows, Columns, WarpsDown> sums;
#pragma unroll 1
  for (int step = 1 - Stages; step < steps; ++step) {
    if (step >= 0) {
      wait_for_copies<Stages - 2>();
      __syncthreads();
    }
    if (const int next = step + Stages - 1; next < steps) loader.load(stage_of(next), cluster.rank * steps + next);
    end_copy_group();
    if (step >= 0) sums.add_step(stage_of(step));
  }
  __syncthreads();

  writer.start_fetching_residual();
  sums.store(reinterpret_cast<float*>(shared_memory()));
  cluster.sync();
  wait_for_copies<0>();
  writer.write();
  cluster.leave();
}
