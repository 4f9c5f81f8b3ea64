#include "kernels/byte_product.h"

#include <cstring>

#include "base/fail.h"
#include "base/integers.h"
#include "kernels/byte_direct.h"
#include "kernels/copy.h"

namespace ortolan {
namespace {

/// What makes signed levels unsigned, whether it is added or xor-ed.

int64_t in_whole_groups(int64_t depth) {
  return round_up(depth, kGroupDepth);
}

/// A left-hand matrix.
struct LeftBytes {
  ByteRows rows;  // With no data unless it can be read where it lies.
  int64_t count;

  /// Copies some rows to `to`, `stride` apart.
  FunctionRef<void(Interval rows, uint8_t* to, int64_t stride)> gather;
};

/// Some consecutive rows of A, as tiles.
class Band {
 public:
  Band(const ByteWeights& b, Interval rows)
      : b_(b),
        rows_(rows),
        tile_rows_(integer_kernels().byte_tile_rows),
        stride_(in_whole_groups(b.depth())),
        groups_(stride_ / kGroupDepth),
        tile_count_(ceil_div(rows.last - rows.first, tile_rows_)),
        tiles_(tile_count_),
        differences_((rows.last - rows.first) * stride_),
        ranges_(tile_count_ * groups_),
        quiet_groups_(tile_count_ * groups_),
        loud_pairs_((rows.last - rows.first) * stride_ / 2) {}

  int64_t tile_count() const { return tile_count_; }

  void prepare(const LeftBytes& a, int64_t first_tile, int64_t last_tile) const {
    // Rows are gathered a few tiles at a time, so that they are still in L1 when they are read.
    constexpr int64_t kGatheredBytes = 12 << 10;
    const int64_t batch = ceil_div(kGatheredBytes, tile_rows_ * std::max(stride_, kGroupDepth));
    const Scratch<uint8_t> gathered(batch * tile_rows_ * stride_);
    if (b_.depth() != stride_) std::memset(gathered.data(), a.rows.zero_point, batch * tile_rows_ * stride_);
    ByteTile::LoudPair* loud_pairs = loud_pairs_.data() + first_tile * tile_rows_ * stride_ / 2;

    for (int64_t first = first_tile; first < last_tile; first += batch) {
      const int64_t last = std::min(first + batch, last_tile);
      ByteRows rows = a.rows;
      if (rows.data != nullptr) {
        rows.data += first_row(first) * rows.stride;
      } else {
        a.gather({first_row(first), first_row(last)}, gathered.data(), stride_);
        rows = {gathered.data(), stride_, rows.is_signed, rows.zero_point};
      }
      for (int64_t index = first; index < last; ++index) {
        ByteTile& tile = tiles_.data()[index];
        tile.rows = first_row(index + 1) - first_row(index);
        tile.depth = b_.depth();
        tile.stride = stride_;
        tile.differences = differences_.data() + index * tile_rows_ * stride_;
        tile.ranges = ranges_.data() + index * groups_;
        tile.quiet_groups = quiet_groups_.data() + index * groups_;
        tile.loud_pairs = loud_pairs;
        integer_kernels().prepare_tile(rows, b_.energies(), tile);
        rows.data += tile.rows * rows.stride;
        loud_pairs += tile.loud_count;
      }
    }
  }

  void multiply(Interval columns, SumsReader read) const {
    constexpr int64_t kMostTiles = 10;  // So that their sums stay in L1.
    const Scratch<int32_t> sums(kMostTiles * tile_rows_ * kStripWidth);
    const int64_t batch = even_piece(tile_count_, kMostTiles);
    for (int64_t column = columns.first; column < columns.last; column += kStripWidth) {
      const int64_t width = std::min(kStripWidth, columns.last - column);
      const uint8_t* upcoming = b_.panel(column + width < b_.columns() ? column + width : 0);
      for (int64_t first = 0; first < tile_count_; first += batch) {
        const int64_t last = std::min(first + batch, tile_count_);
        integer_kernels().multiply_bytes({tiles_.data() + first, last - first, b_.panel(column), upcoming,
                                          b_.zero_points() + column, b_.column_sums() + column, width, sums.data()});
        read({sums.data(), kStripWidth, first_row(last) - first_row(first), width}, first_row(first), column);
      }
    }
  }

 private:
  int64_t first_row(int64_t tile) const { return std::min(rows_.first + tile * tile_rows_, rows_.last); }

  const ByteWeights& b_;
  Interval rows_;
  int64_t tile_rows_;
  int64_t stride_;
  int64_t groups_;
  int64_t tile_count_;
  Scratch<ByteTile> tiles_;
  Scratch<int8_t> differences_;
  Scratch<ByteTile::Range> ranges_;
  Scratch<ByteTile::QuietGroup> quiet_groups_;
  Scratch<ByteTile::LoudPair> loud_pairs_;
};

void multiply_left(Threads threads, const LeftBytes& a, const ByteWeights& b, SumsReader read) {
  constexpr int64_t kBandBytes = 256 << 10;  // A band stays in L2 while the weights stream by.
  constexpr int64_t kMostBandRows = 240;
  constexpr int64_t kTasksPerThread = 4;
  const int64_t tile_rows = integer_kernels().byte_tile_rows;
  const auto row_size = static_cast<double>(b.depth() + kGroupDepth);
  const double cycles_per_column = cycles_of_byte_products(row_size * static_cast<double>(a.count + 3));
  threads = threads.for_cycles(cycles_per_column * static_cast<double>(b.columns() + kGroupDepth));
  const int64_t bands = ceil_div(a.count, std::clamp(kBandBytes / (b.depth() + 1), 4 * tile_rows, kMostBandRows));

  // Sharing out rows keeps them on one core from layer to layer, but each task then reads all the weights.
  constexpr int64_t kRowsWorthTheWeights = 30;
  const int64_t shares = a.count / threads.size() / kRowsWorthTheWeights;
  if (shares > 0 || a.count >= b.columns() || threads.size() == 1) {
    const int64_t unit = threads.size() == 1 ? 1 : threads.size() * std::clamp<int64_t>(shares, 1, kTasksPerThread);
    const int64_t tasks = std::min(round_up(bands, unit), ceil_div(a.count, tile_rows));
    return threads.for_each(tasks, [&](int64_t task) {
      const Band band(b, share(task, tasks, a.count, tile_rows));
      band.prepare(a, 0, band.tile_count());
      band.multiply({0, b.columns()}, read);
    });
  }
  const int64_t strips = ceil_div(b.columns(), kStripWidth);
  const int64_t unit = strips >= 2 * int64_t{threads.size()} ? kStripWidth : integer_kernels().byte_panel_width;
  const double cycles_per_unit = cycles_per_column * static_cast<double>(unit) / static_cast<double>(bands);
  for (int64_t index = 0; index < bands; ++index) {
    const Band band(b, share(index, bands, a.count, tile_rows));
    threads.for_ranges(band.tile_count(), row_size * static_cast<double>(tile_rows) / 2,
                       [&](int64_t first, int64_t last) { band.prepare(a, first, last); });
    threads.for_ranges(ceil_div(b.columns(), unit), cycles_per_unit, [&](int64_t first, int64_t last) {
      band.multiply({first * unit, std::min(last * unit, b.columns())}, read);
    });
  }
}

/// For runs too short to repay a call.
void copy_run(uint8_t* to, const uint8_t* from, int64_t count) {
  constexpr int64_t kPiece = 16;
  if (count < kPiece || count > 2 * kPiece) {
    std::copy_n(from, count, to);
    return;
  }
  std::memcpy(to, from, kPiece);
  std::memcpy(to + count - kPiece, from + count - kPiece, kPiece);
}

void gather_windows(const ByteImage& image, const Window& window, Interval rows, uint8_t* to, int64_t stride) {
  const PaddingPixel padding(image.pixels.shape[1], static_cast<uint8_t>(image.zero_point));
  const int64_t count = rows.last - rows.first;
  const TapTable table(window, image.pixels, padding.data(), rows.first, count);
  const TapsOf<uint8_t> taps = table.taps(image.first_channel);
  // Away from the borders, the taps of a kernel row are usually one run of memory.
  const int64_t channels = image.channels;
  const int64_t width = window.kernel.back();
  const bool taps_touch = window.dilations.back() * image.pixels.strides.back() == channels;
  for (int64_t first = 0; first < taps.count; first += width) {
    for (int64_t row = 0; row < count; ++row) {
      const auto pixel = [&](int64_t tap) { return taps.pixels[(first + tap) * taps.stride + row]; };
      uint8_t* run = to + row * stride + first * channels;
      if (taps_touch && pixel(0) != padding.data() && pixel(width - 1) != padding.data()) {
        copy_run(run, pixel(0) + taps.offset, width * channels);
      } else {
        for (int64_t tap = 0; tap < width; ++tap) copy_run(run + tap * channels, pixel(tap) + taps.offset, channels);
      }
    }
  }
}

/// The larger of the sums of the weights that lie above the zero point and of those below it.
int32_t one_sided_sum(std::span<const uint8_t> levels, uint8_t zero_point) {
  int32_t distances = 0;
  int32_t total = 0;
  for (const uint8_t level : levels) {
    distances += std::abs(level - zero_point);
    total += level;
  }
  return (distances + std::abs(total - zero_point * static_cast<int32_t>(levels.size()))) / 2;
}

}  // namespace

ByteWeights::ByteWeights(const View& columns, std::span<const int32_t> zero_points, Allocator allocate)
    : depth_(element_count(columns.shape, 1)),
      columns_(columns.shape[0]),
      zero_points_(round_up(columns_, integer_kernels().byte_panel_width)),
      column_sums_(zero_points_.size()) {
  constexpr int64_t kMostDepth = 1 << 22;  // So that twice the levels of a row add up to an int32.
  require(depth_ <= kMostDepth, "a sum of {} products is too long for 32-bit integers", depth_);
  const int64_t stride = in_whole_groups(depth_);
  panels_ = allocate(stride * zero_points_.size());
  energies_.resize(stride / kGroupDepth);
  for (int64_t column = 0; column < columns_; ++column)
    zero_points_[column] = zero_points[column] + (columns.type == DataType::Int8 ? kMiddleLevel : 0);
  is_symmetric_ = std::count(zero_points_.begin(), zero_points_.begin() + columns_, kMiddleLevel) == columns_;
  for (int64_t column = 0; column < columns_ && depth_ > 0; column += integer_kernels().byte_panel_width)
    pack_panel(columns, column);
  for (int64_t column = 0; column < columns_; ++column)
    column_sums_[column] -= static_cast<int32_t>(depth_ * zero_points_[column]);
}

uint8_t* ByteWeights::panel(int64_t column) const {
  return reinterpret_cast<uint8_t*>(panels_.get()) + column * in_whole_groups(depth_);
}

void ByteWeights::pack_panel(const View& columns, int64_t column) {
  const int64_t stride = in_whole_groups(depth_);
  const int64_t width = integer_kernels().byte_panel_width;
  const int64_t count = std::min(width, columns_ - column);
  const Scratch<uint8_t> levels(width * stride);
  const View given = leading_part(columns, column, count);
  View dense{reinterpret_cast<std::byte*>(levels.data()), given.type, given.shape, dense_strides(given.shape)};
  dense.strides[0] = stride;
  Copy(dense, given)(Threads(1));

  const uint8_t flip = columns.type == DataType::Int8 ? kMiddleLevel : 0;
  for (int64_t index = 0; index < count; ++index) {
    const std::span own(levels.data() + index * stride, depth_);
    for (uint8_t& level : own) level ^= flip;
    std::fill_n(own.data() + depth_, stride - depth_, 0);
    const int64_t reach = one_sided_sum(own, static_cast<uint8_t>(zero_points_[column + index]));
    largest_sum_ = std::max(largest_sum_, reach * UINT8_MAX);
  }
  std::fill_n(levels.data() + count * stride, (width - count) * stride,
              kMiddleLevel);  // It adds nothing to the energies.

  copy_matrix({reinterpret_cast<const float*>(levels.data()), 1, stride / kQuad},
              {reinterpret_cast<float*>(panel(column)), width, stride / kQuad, width});
  integer_kernels().survey_panel(panel(column), std::ssize(energies_), &column_sums_[column], energies_.data());
}

void multiply(Threads threads, const ByteRows& a, int64_t rows, const ByteWeights& b, SumsReader read) {
  if (multiplies_directly(b, b.depth())) return multiply_directly(threads, a, rows, b, read);
  const auto gather = [&](Interval some, uint8_t* to, int64_t stride) {
    for (int64_t row = some.first; row < some.last; ++row, to += stride)
      copy_run(to, a.data + row * a.stride, b.depth());
  };
  ByteRows in_place = a;
  if (b.depth() % kGroupDepth != 0) in_place.data = nullptr;
  multiply_left(threads, {in_place, rows, gather}, b, read);
}

void multiply(Threads threads, const ByteImage& image, const Window& window, const ByteWeights& b, SumsReader read) {
  const int64_t pixels = image.pixels.shape[0] * element_count(window.output);
  const bool is_signed = image.pixels.type == DataType::Int8;
  if (const std::optional<int64_t> stride = window.pointwise_stride(image.pixels)) {
    const ByteRows rows{image.pixels.as<uint8_t>() + image.first_channel, *stride, is_signed, image.zero_point};
    return multiply(threads, rows, pixels, b, read);
  }
  if (multiplies_directly(b, image.channels)) return multiply_directly(threads, image, window, b, read);
  const auto gather = [&](Interval rows, uint8_t* to, int64_t stride) {
    gather_windows(image, window, rows, to, stride);
  };
  multiply_left(threads, {{nullptr, 0, is_signed, image.zero_point}, pixels, gather}, b, read);
}

View leading_part(View bytes, int64_t first, int64_t count) {
  bytes.data += first * bytes.strides[0];
  bytes.shape[0] = count;
  return bytes;
}

double cycles_of_byte_products(double multiply_adds) {
  const IntegerKernels& simd = integer_kernels();
  return multiply_adds / static_cast<double>(kQuad * simd.lanes * (simd.has_dot_product ? 2 : 1));
}

}  // namespace ortolan
