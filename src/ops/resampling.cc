#include "ops/resampling.h"

#include <cmath>

#include "base/budget.h"
#include "base/convert.h"
#include "ops/blend.h"

namespace ortolan {

bool AxisSamples::is_identity(int64_t input) const {
  if (std::ssize(indices) != input * taps) return false;
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (weights[i] != 0 && indices[i] != i / taps) return false;
  }
  return true;
}

Resampling::Resampling(const Attributes& attributes)
    : mode_(attributes.choice<Mode>("mode", {"nearest", "linear", "cubic"})),
      mapping_(attributes.choice<Mapping>("coordinate_transformation_mode",
                                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      rounding_(
          attributes.choice<Rounding>("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      cubic_coefficient_(attributes.real("cubic_coeff_a", -0.75f)),
      excludes_outside_(attributes.flag("exclude_outside")),
      antialiases_(attributes.flag("antialias")),
      is_first_version_(attributes.opset() < 11),
      aligns_unrounded_corner_(attributes.opset() >= 19) {
  if (is_first_version_) mapping_ = Mapping::Asymmetric;
}

double Resampling::source_position(const ResizedAxis& axis, int64_t index) const {
  const auto x = static_cast<double>(index);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  const double exact_output = input * axis.scale;  // Before it was rounded to whole pixels.
  const double half_pixel = (x + 0.5) / axis.scale - 0.5;
  switch (mapping_) {
    case Mapping::HalfPixel:
      return half_pixel;
    case Mapping::HalfPixelSymmetric:
      return half_pixel + input / 2 * (1 - output / exact_output);
    case Mapping::PytorchHalfPixel:
      return axis.output > 1 ? half_pixel : 0;
    case Mapping::AlignCorners:
      return axis.output > 1 ? x * (input - 1) / ((aligns_unrounded_corner_ ? exact_output : output) - 1) : 0;
    case Mapping::Asymmetric:
      return x / axis.scale;
    case Mapping::HalfPixelForNearest:
      return (x + 0.5) / axis.scale;
    default:
      const double fraction = axis.output > 1 ? x / (output - 1) : 0.5;
      return (axis.region_start + fraction * (axis.region_end - axis.region_start)) * (input - 1);
  }
}

int64_t Resampling::nearest(double position, double scale) const {
  // Scales are given in float32, so a position that is a tie in that precision was meant as one.
  const double halves = std::round(2 * position);
  if (std::fabs(2 * position - halves) <= 1e-7 * (std::fabs(halves) + 1)) position = halves / 2;
  if (is_first_version_) return convert<int64_t>(scale < 1 ? std::ceil(position) : std::floor(position));
  switch (rounding_) {
    case Rounding::PreferFloor:
      return convert<int64_t>(std::ceil(position - 0.5));
    case Rounding::PreferCeil:
      return convert<int64_t>(std::floor(position + 0.5));
    case Rounding::Floor:
      return convert<int64_t>(std::floor(position));
    default:
      return convert<int64_t>(std::ceil(position));
  }
}

double Resampling::filter(double distance) const {
  return mode_ == Mode::Linear ? std::max(0.0, 1 - std::fabs(distance)) : cubic_weight(distance, cubic_coefficient_);
}

AxisSamples Resampling::sample(const ResizedAxis& axis) const {
  // Antialiasing widens the filter by the factor of the shrinking.
  const double squeeze = antialiases_ ? std::min(axis.scale, 1.0) : 1;
  const double reach = is_nearest() ? 1 : std::ceil((mode_ == Mode::Cubic ? 2 : 1) / squeeze);
  require_room(2 * reach * static_cast<double>(axis.output) * (sizeof(int64_t) + sizeof(double)));
  const auto radius = static_cast<int64_t>(reach);
  const auto clamped = [&](int64_t index) { return std::clamp<int64_t>(index, 0, axis.input - 1); };

  AxisSamples samples{is_nearest() ? 1 : 2 * radius, {}, {}, {}};
  samples.indices.reserve(axis.output * samples.taps);
  for (int64_t index = 0; index < axis.output; ++index) {
    double position = source_position(axis, index);
    if (crops() && !(position >= 0 && position <= static_cast<double>(axis.input - 1))) {
      samples.outside.push_back(index);
      position = 0;
    }
    if (is_nearest()) {
      samples.indices.push_back(clamped(nearest(position, axis.scale)));
      samples.weights.push_back(1);
      continue;
    }
    double total = 0;
    const int64_t first = static_cast<int64_t>(std::floor(position)) - radius + 1;
    for (int64_t tap = first; tap < first + samples.taps; ++tap) {
      const bool counts = !excludes_outside_ || tap == clamped(tap);
      samples.indices.push_back(clamped(tap));
      samples.weights.push_back(counts ? filter((static_cast<double>(tap) - position) * squeeze) : 0);
      total += samples.weights.back();
    }
    std::for_each(samples.weights.end() - samples.taps, samples.weights.end(),
                  [&](double& weight) { weight /= total; });
  }
  return samples;
}

}  // namespace ortolan
