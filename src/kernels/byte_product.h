// Exact products of 8-bit matrices, each less its zero point.
#pragma once

#include <span>
#include <vector>

#include "kernels/integer_kernels.h"
#include "kernels/window.h"

namespace ortolan {

/// Takes the block of results that starts at (row, column), while it is in cache. Any thread may call it.
using SumsReader = FunctionRef<void(const Sums& sums, int64_t row, int64_t column)>;

/// A packed right-hand matrix, as unsigned levels.
class ByteWeights {
 public:
  /// `columns` is [columns, k...], of either sign and any strides. There is one zero point for each column.
  ByteWeights(const View& columns, std::span<const int32_t> zero_points, Allocator allocate);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }

  /// The one that starts at `column`.
  uint8_t* panel(int64_t column) const;

  const int32_t* zero_points() const { return zero_points_.data(); }
  const int32_t* column_sums() const { return column_sums_.data(); }
  const int32_t* energies() const { return energies_.data(); }

  /// Whether every zero point is the middle level.
  bool is_symmetric() const { return is_symmetric_; }

  /// No product with these weights is further from 0.
  int64_t largest_sum() const { return largest_sum_; }

 private:
  void pack_panel(const View& columns, int64_t column);

  int64_t depth_;
  int64_t columns_;
  Memory panels_;
  std::vector<int32_t> zero_points_;
  std::vector<int32_t> column_sums_;
  std::vector<int32_t> energies_;
  int64_t largest_sum_ = 0;
  bool is_symmetric_;
};

/// Some of the channels of an image.
struct ByteImage {
  const View& pixels;  // [batch, channels, spatial...], with contiguous channels.
  int32_t zero_point;
  int64_t first_channel;
  int64_t channels;
};

/// The rows of `a` need be only as long as `b` is deep.
void multiply(Threads threads, const ByteRows& a, int64_t rows, const ByteWeights& b, SumsReader read);

/// Each output pixel is a row, whose k runs over the taps and, within each, over the channels.
void multiply(Threads threads, const ByteImage& image, const Window& window, const ByteWeights& b, SumsReader read);

/// Part of a view of bytes, along its first axis.
View leading_part(View bytes, int64_t first, int64_t count);

/// About how long a core takes over that many multiply-adds of bytes.
double cycles_of_byte_products(double multiply_adds);

}  // namespace ortolan
