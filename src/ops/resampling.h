// Along one axis of a Resize, which input pixels each output pixel reads, and with what weights.
#pragma once

#include "graph/attributes.h"

namespace ortolan {

struct ResizedAxis {
  size_t axis;
  int64_t input;
  int64_t output;
  double scale;
  double region_start = 0;  // As fractions of the input, for tf_crop_and_resize.
  double region_end = 1;
};

struct AxisSamples {
  int64_t taps;
  std::vector<int64_t> indices;  // [output, taps]
  std::vector<double> weights;   // [output, taps]
  std::vector<int64_t> outside;  // Output pixels beyond the region, which get the extrapolation value.

  /// Whether each output pixel is the input pixel of the same number.
  bool is_identity(int64_t input) const;
};

class Resampling {
 public:
  explicit Resampling(const Attributes& attributes);

  bool is_nearest() const { return mode_ == Mode::Nearest; }
  bool crops() const { return mapping_ == Mapping::CropAndResize; }

  AxisSamples sample(const ResizedAxis& axis) const;

 private:
  enum class Mode { Nearest, Linear, Cubic };
  enum class Mapping {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    HalfPixelForNearest,
    CropAndResize
  };
  enum class Rounding { PreferFloor, PreferCeil, Floor, Ceil };

  double source_position(const ResizedAxis& axis, int64_t index) const;
  int64_t nearest(double position, double scale) const;
  double filter(double distance) const;

  Mode mode_;
  Mapping mapping_;
  Rounding rounding_;
  double cubic_coefficient_;
  bool excludes_outside_;
  bool antialiases_;
  bool is_first_version_;

  // Where a scale gives a fractional size, the standard's tests for version 19 put the far corner at that fraction.
  // Earlier versions put it on the last pixel, as PyTorch does.
  bool aligns_unrounded_corner_;
};

}  // namespace ortolan
