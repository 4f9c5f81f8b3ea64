#pragma once

#include "formats/input.h"
#include "formats/picture.h"

namespace ortolan::cli {

/// How a picture becomes an input. A pixel from 0 to `scale` becomes (pixel - mean) / deviation.
struct PictureOptions {
  enum class Fit { Stretch, Letterbox, Crop };

  Fit fit = Fit::Stretch;
  double crop_share = 1;  // Of the picture's shorter side, that a crop keeps.
  int fill = 114;         // The grey of a letterbox's bars.
  bool is_bgr = false;
  std::optional<float> scale;
  std::vector<float> mean;  // Empty, or one value, or one for each channel.
  std::vector<float> deviation;

  bool operator==(const PictureOptions&) const = default;
};

/// Where a picture's axes are among a port's.
struct PictureAxes {
  std::optional<size_t> channels;  // Absent for grey pictures, as in [batch, 28, 28].
  size_t height;
  size_t width;
};

/// Absent if the port does not take one picture of 1 or 3 channels.
std::optional<PictureAxes> picture_axes_of(const Port& port);

/// A picture in the layout, size, channels and type that `port` declares. Free axes get a size near the picture's that
/// is a multiple of their entry in `multiples`.
Input fit_picture(const Picture& picture, const Port& port, const Shape& multiples, const PictureOptions& options);

}  // namespace ortolan::cli
