// Convolution over channels-last images, by whichever method is cheapest.
#pragma once

#include <vector>

#include "kernels/right_matrix.h"
#include "kernels/window.h"

namespace ortolan {

struct FilterShape {
  /// `weights` is [outputs, inputs / groups, kernel...].
  FilterShape(const Shape& weights, int64_t groups)
      : groups(groups),
        inputs(weights[1]),
        outputs(weights[0] / groups),
        taps(element_count(weights, 2)),
        row_taps(weights.back()) {}

  bool is_depthwise() const { return inputs == 1 && outputs == 1; }

  /// Whether its groups are so small that a vector holds whole ones. It then runs as a depthwise convolution does.
  bool has_small_groups() const;

  /// Whether it has too few outputs to fill a vector, and runs of inputs that do.
  bool is_narrow() const;

  int64_t groups;
  int64_t inputs;  // Of each group, like `outputs`.
  int64_t outputs;
  int64_t taps;
  int64_t row_taps;  // Along the last axis.
};

/// A convolution's weights, packed for the direct methods.
class Filter {
 public:
  Filter(const View& weights, int64_t groups, Accuracy accuracy, Allocator allocate);

  /// Copies some output channels of `weights` as [taps, inputs, channels], with the channels padded to whole vectors.
  static void pack_channels(const View& weights, Interval channels, float* to);

  const FilterShape& shape() const { return shape_; }

  /// One group's matrix, whose k runs over taps and, within each, over channels.
  const RightMatrix& matrix(int64_t group) const { return matrices_[group]; }

  bool has_independent_pixels() const { return matrices_.empty() || matrices_[0].has_independent_rows(); }

  /// For profiles.
  const char* method() const;

  /// The weights of a filter that is narrow or has small groups, as its kernel takes them.
  const float* weights() const { return reinterpret_cast<const float*>(memory_.get()); }

 private:
  FilterShape shape_;
  std::vector<RightMatrix> matrices_;
  Memory memory_;
};

/// `image` is [batch, channels, spatial...] with contiguous channels, unless convolves_planes() holds.
void convolve(Threads threads, const View& image, const Window& window, const Filter& filter, const Destination& out);

/// Whether DepthwiseRows can describe it.
bool suits_depthwise_rows(const View& image, const Window& window, const FilterShape& filter);

/// Is given a job that lacks only its memory and its finish, with the image and the output pixel that it starts at.
using DepthwiseJob = FunctionRef<void(const DepthwiseRows& job, int64_t image, int64_t first_pixel)>;

/// Cuts a convolution into jobs of about `most_pixels`, in whole rows, and shares them among threads.
void for_each_depthwise_job(Threads threads, const View& image, const Window& window, const GroupWeights& weights,
                            int64_t most_pixels, DepthwiseJob compute);

/// Whether a copy of the image with its rows padded is worth making: with only a few channels, each kernel row can then
/// be read as one run.
bool wants_padded_rows(const Window& window, const FilterShape& filter);

/// Copies `image`, of any strides, into the middle of the wider, channels-last `padded`, and zeroes the margins.
void pad_rows(Threads threads, const View& image, int64_t left_margin, const View& padded);

}  // namespace ortolan
