#include "kernels/block_product.h"

#include <cstring>
#include <numeric>

#include "base/integers.h"
#include "kernels/integer_kernels.h"
#include "kernels/matrix.h"

namespace ortolan {
namespace {

/// Lays out `count` items for each column as panels, with zeros for the columns that the last panel lacks.
template <class T, class ItemAt>
Memory pack_in_panels(int64_t columns, int64_t count, Allocator allocate, const ItemAt& item_at) {
  const int64_t width = integer_kernels().block_panel_width;
  Memory memory = allocate(round_up(columns, width) * count * sizeof(T));
  for (int64_t column = 0; column < round_up(columns, width); ++column) {
    T* to = reinterpret_cast<T*>(memory.get()) + column / width * width * count + column % width;
    for (int64_t index = 0; index < count; ++index) to[index * width] = column < columns ? item_at(column, index) : T();
  }
  return memory;
}

/// From levels in the order of k to that of BlockProduct, in which byte i holds level i of each quad.
template <int Bits>
uint32_t as_quads(uint32_t word) {
  constexpr uint32_t kQuadMask = ~uint32_t{0} >> (32 - kQuad * Bits);
  constexpr uint32_t kPairMask = ((1 << (2 * Bits)) - 1) * 0x10001U;
  constexpr uint32_t kLevelMask = ((1 << Bits) - 1) * 0x1010101U;
  uint32_t quads = 0;
  for (int field = 0; field < 8 / Bits; ++field) {
    const uint32_t quad = word >> (field * kQuad * Bits) & kQuadMask;
    const uint32_t pairs = (quad | quad << (16 - 2 * Bits)) & kPairMask;
    quads |= ((pairs | pairs << (8 - Bits)) & kLevelMask) << (field * Bits);
  }
  return quads;
}

template <int Bits>
Memory pack_levels_of(const BlockFormat& format, const uint8_t* levels, Allocator allocate) {
  const int64_t words = format.bytes_for(format.blocks() * format.block_size) / kQuad;
  return pack_in_panels<uint32_t>(format.columns, words, allocate, [=](int64_t column, int64_t index) {
    uint32_t word = 0;
    std::memcpy(&word, levels + (column * words + index) * kQuad, sizeof word);
    if constexpr (Bits < 8) word = as_quads<Bits>(word);
    return word;
  });
}

BlockPanel panel_at(const BlockWeights& b, int64_t column) {
  const BlockFormat& format = b.format;
  const int64_t block = column * format.blocks();
  const auto from_block = [&](const auto* list) { return list == nullptr ? nullptr : list + block; };
  return {format.bits,
          format.block_size,
          b.levels + block * format.bytes_for(format.block_size),
          b.scales + block,
          from_block(b.whole_zero_points),
          from_block(b.real_zero_points)};
}

/// Each panel becomes floats when its turn comes, and then meets all the rows.
void multiply_as_floats(Threads threads, const float* a, int64_t a_stride, const BlockWeights& b,
                        const Destination& out) {
  const int64_t width = integer_kernels().block_panel_width;
  const int64_t depth = b.format.blocks() * b.format.block_size;
  for_each_block(threads, 1, out.rows(), depth, out.columns(), [&](int64_t, const BlockRange& block) {
    const Scratch<float> floats(Panels::size(depth, width));
    const LeftRows rows = LeftRows::plain(a + block.row * a_stride, a_stride, b.format.depth);
    for (int64_t column = block.column; column < block.column + block.columns; column += width) {
      const int64_t count = std::min(width, block.column + block.columns - column);
      const int64_t padded = round_up(count, kernels().lanes);
      integer_kernels().dequantize_blocks(panel_at(b, column), {floats.data(), padded, depth, padded});
      const Destination part = out.part(block.row, block.rows, column, count);
      multiply_block(rows, {floats.data(), b.format.depth, count}, part, {0, block.rows, 0, count});
    }
  });
}

/// Some rows of A in bytes, each as `parts` rows in turn.
class ByteParts {
 public:
  ByteParts(const BlockFormat& format, int64_t rows, int parts)
      : format_(format),
        rows_(rows),
        parts_(parts),
        run_length_(std::gcd(format.block_size, kGroupDepth)),
        runs_per_row_(format.blocks() * format.block_size / run_length_),
        levels_(rows * parts * runs_per_row_ * run_length_),
        runs_(rows * parts * runs_per_row_) {}

  void fill(Threads threads, const float* a, int64_t stride) const {
    threads.for_ranges(rows_, static_cast<double>(parts_ * format_.depth), [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row)
        integer_kernels().scale_row(a + row * stride, format_.depth, parts_, from_row(row));
    });
  }

  /// Computes columns [first, last) of `out`, which has these rows.
  void multiply(const BlockWeights& b, int64_t first, int64_t last, const Destination& out) const {
    const int64_t width = integer_kernels().block_panel_width;
    const Scratch<float> by_part(parts_ == 1 ? 0 : rows_ * parts_ * width);
    for (int64_t column = first; column < last; column += width) {
      const Block sums = out.block(0, rows_, column, std::min(width, last - column));
      const Block products = parts_ == 1 ? sums : Block{by_part.data(), width, rows_ * parts_, sums.columns};
      integer_kernels().multiply_blocks({from_row(0), panel_at(b, column), products});
      const auto part = [&](int index) { return Operand{by_part.data() + index * width, parts_ * width, 1}; };
      for (int index = 1; index < parts_; ++index)
        kernels().elementwise({Opcode::Add}, index == 1 ? part(0) : operand_of(sums), part(index), sums);
    }
    out.finish(0, rows_, first, last - first);
  }

 private:
  ScaledRows from_row(int64_t row) const {
    const int64_t run = row * parts_ * runs_per_row_;
    return {levels_.data() + run * run_length_, runs_.data() + run, run_length_, runs_per_row_};
  }

  BlockFormat format_;
  int64_t rows_;
  int parts_;
  int64_t run_length_;
  int64_t runs_per_row_;
  Scratch<int8_t> levels_;
  Scratch<ScaledRows::Run> runs_;
};

}  // namespace

int64_t BlockFormat::blocks() const {
  return ceil_div(depth, block_size);
}

int64_t BlockFormat::bytes_for(int64_t count) const {
  return ceil_div(count * bits, 8);
}

Memory BlockFormat::pack_levels(const uint8_t* levels, Allocator allocate) const {
  const auto pack = bits == 2 ? pack_levels_of<2> : bits == 4 ? pack_levels_of<4> : pack_levels_of<8>;
  return pack(*this, levels, allocate);
}

Memory BlockFormat::pack_reals(const float* one_per_block, Allocator allocate) const {
  return pack_in_panels<float>(columns, blocks(), allocate, [=, count = blocks()](int64_t column, int64_t block) {
    return one_per_block[column * count + block];
  });
}

Memory BlockFormat::pack_zero_points(const uint8_t* levels, Allocator allocate) const {
  const int64_t stride = bytes_for(blocks());
  return pack_in_panels<uint8_t>(columns, blocks(), allocate, [&](int64_t column, int64_t block) {
    return levels[column * stride + block * bits / 8] >> (block * bits % 8) & ((1 << bits) - 1);
  });
}

void multiply(Threads threads, const float* a, int64_t a_stride, ActivationBytes precision, const BlockWeights& b,
              const Destination& out) {
  // Without dot-product instructions, three products of bytes take longer than one of floats.
  constexpr int64_t kRowsWorthDequantizing = 8;
  if (precision == ActivationBytes::Three && out.rows() >= kRowsWorthDequantizing && !integer_kernels().has_dot_product)
    return multiply_as_floats(threads, a, a_stride, b, out);

  // A band of A stays in L2 while the weights stream by, and a strip of its results until the epilogue has run.
  constexpr int64_t kBandBytes = 192 << 10;
  constexpr int64_t kFewestBandRows = 16;
  constexpr int64_t kStripFloats = 8 << 10;
  const auto parts = static_cast<int>(precision);
  const int64_t depth = b.format.depth;
  const int64_t width = integer_kernels().block_panel_width;
  const int64_t band = even_piece(out.rows(), std::max(kBandBytes / depth / parts, kFewestBandRows), kMostTileRows);

  for (int64_t row = 0; row < out.rows(); row += band) {
    const int64_t rows = std::min(band, out.rows() - row);
    const ByteParts bytes(b.format, rows, parts);
    bytes.fill(threads, a + row * a_stride, a_stride);

    const Destination band_out = out.part(row, rows, 0, out.columns());
    const int64_t strip = round_up(ceil_div(kStripFloats, rows), width);
    // Fetching the weights from memory takes as long as multiplying them by a few rows.
    const auto cycles = static_cast<double>((rows * parts + 4) * depth * width) / 40;
    threads.for_ranges(ceil_div(out.columns(), width), cycles, [&](int64_t first_panel, int64_t last_panel) {
      const int64_t last = std::min(last_panel * width, out.columns());
      for (int64_t column = first_panel * width; column < last; column += strip)
        bytes.multiply(b, column, std::min(column + strip, last), band_out);
    });
  }
}

}  // namespace ortolan
