#include "kernels/byte_direct.h"

#include "kernels/matrix.h"

namespace ortolan {
namespace {

/// `left` describes A, from the block's first row on.
void multiply_byte_block(DirectByteProduct left, const ByteWeights& b, const BlockRange& block, SumsReader read) {
  constexpr int64_t kMostRows = 10 * kTileRows;  // So that their sums stay in L1.
  const int64_t batch = even_piece(block.rows, kMostRows, kTileRows);
  const Scratch<int32_t> sums(batch * kStripWidth);
  left.column_bytes = b.panel(1) - b.panel(0);
  left.out = sums.data();
  for (int64_t column = block.column; column < block.column + block.columns; column += kStripWidth) {
    DirectByteProduct product = left;
    product.columns = std::min(kStripWidth, block.column + block.columns - column);
    product.panels = b.panel(column);
    product.upcoming = b.panel(column + product.columns < b.columns() ? column + product.columns : 0);
    product.column_sums = b.column_sums() + column;
    for (int64_t done = 0; done < block.rows; done += batch) {
      product.rows = std::min(batch, block.rows - done);
      if (left.taps.pixels == nullptr) {
        product.a.data = left.a.data + done * left.a.stride;
      } else {
        product.taps.pixels = left.taps.pixels + done;
      }
      integer_kernels().multiply_bytes_directly(product);
      read({sums.data(), kStripWidth, product.rows, product.columns}, block.row + done, column);
    }
  }
}

void for_each_byte_block(Threads threads, int64_t rows, const ByteWeights& b,
                         FunctionRef<void(const BlockRange&)> compute) {
  constexpr int64_t kRequantizingDepth = 8;  // It takes as long as this many more quads.
  for_each_block(threads, 1, rows, b.depth() / kQuad + kRequantizingDepth, b.columns(),
                 [&](int64_t, const BlockRange& block) { compute(block); });
}

/// Copies a row of pixels into quads.
void interleave_planes(const View& image, const uint8_t* row, int64_t width, uint32_t* __restrict quads) {
  const int64_t step = image.strides[3];
  const auto plane = [&](int64_t channel) { return row + std::min(channel, image.shape[1] - 1) * image.strides[1]; };
  const uint8_t* planes[] = {plane(0), plane(1), plane(2)};
  for (int64_t x = 0; x < width; ++x)
    quads[x] = planes[0][x * step] | planes[1][x * step] << 8 | planes[2][x * step] << 16;
}

}  // namespace

bool multiplies_directly(const ByteWeights& b, int64_t run_length) {
  return integer_kernels().has_dot_product && b.is_symmetric() && run_length % kQuad == 0;
}

void multiply_directly(Threads threads, const ByteRows& a, int64_t rows, const ByteWeights& b, SumsReader read) {
  for_each_byte_block(threads, rows, b, [&](const BlockRange& block) {
    multiply_byte_block(
        {{a.data + block.row * a.stride, a.stride, a.is_signed, a.zero_point}, {nullptr, 0, 1, 0}, b.depth()}, b, block,
        read);
  });
}

void multiply_directly(Threads threads, const ByteImage& image, const Window& window, const ByteWeights& b,
                       SumsReader read) {
  const View& pixels = image.pixels;
  Window runs = window;
  const int64_t run_length = runs.join_kernel_rows(pixels, image.channels);
  for_each_byte_block(threads, pixels.shape[0] * element_count(window.output), b, [&](const BlockRange& block) {
    const PaddingPixel padding(image.first_channel + run_length, static_cast<uint8_t>(image.zero_point));
    const TapTable table(runs, pixels, padding.data(), block.row, block.rows);
    multiply_byte_block(
        {{nullptr, 0, pixels.type == DataType::Int8, image.zero_point}, table.taps(image.first_channel), run_length}, b,
        block, read);
  });
}

void multiply_planes(Threads threads, const View& image, int32_t zero_point, const Window& window, const ByteWeights& b,
                     SumsReader read) {
  // Each row gets its padding too, so that a row of the kernel reads one run.
  Window inner = window;
  const int64_t margin = std::exchange(inner.pads[1], 0);
  const int64_t width = std::max(margin, window.reach(1));
  const Shape shape{image.shape[0], kQuad, image.shape[2], width};
  const Scratch<uint32_t> quads(element_count(shape) / kQuad);
  for_each_row_band(threads, shape[0], shape[2], static_cast<double>(2 * width), [&](int64_t index, Interval rows) {
    for (int64_t y = rows.first; y < rows.last; ++y) {
      uint32_t* to = quads.data() + (index * shape[2] + y) * width;
      std::fill_n(to, width, static_cast<uint8_t>(zero_point) * 0x1010101U);
      interleave_planes(image, image.as<uint8_t>() + index * image.strides[0] + y * image.strides[2],
                        std::min(image.shape[3], width - margin), to + margin);
    }
  });
  const View padded{reinterpret_cast<std::byte*>(quads.data()), image.type, shape,
                    dense_strides(shape, order_with_innermost(4, 1))};
  multiply_directly(threads, {padded, zero_point, 0, kQuad}, inner, b, read);
}

}  // namespace ortolan
