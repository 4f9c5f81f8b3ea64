#include "formats/fit_picture.h"

#include <cmath>
#include <numeric>

#include "formats/elements.h"
#include "formats/failure.h"

namespace ortolan::cli {
namespace {

using Fit = PictureOptions::Fit;

/// One axis of the picture, scaled to `length` and laid at `start` on the input's `size`, which it may overhang.
struct Placement {
  int64_t original;
  int64_t size;
  int64_t length;
  int64_t start = 0;
};

int64_t size_for(const Dimension& dimension, int64_t original, int64_t multiple, Fit fit) {
  const int64_t rounding = fit == Fit::Letterbox ? multiple - 1 : fit == Fit::Stretch ? multiple / 2 : 0;
  return dimension.size.value_or(std::max(multiple, (original + rounding) / multiple * multiple));
}

void keep_proportions(Placement& down, Placement& across, const PictureOptions& options, bool must_scale) {
  const auto factor_of = [](const Placement& axis) {
    return static_cast<double>(axis.size) / static_cast<double>(axis.original);
  };
  const auto [least, most] = std::minmax({factor_of(down), factor_of(across)});
  double factor = options.fit == Fit::Letterbox ? least : most / options.crop_share;
  if (!must_scale) factor = options.fit == Fit::Letterbox ? 1 : std::max(most, 1.0);
  for (Placement* axis : {&down, &across}) {
    axis->length = std::max<int64_t>(1, std::lround(static_cast<double>(axis->original) * factor));
    axis->start = (axis->size - axis->length) / 2;
  }
}

/// Places the middle axis of [outer, original, inner] with a triangle filter, which widens when shrinking so as not to
/// alias.
template <class T>
std::vector<float> resample(const std::vector<T>& values, int64_t outer, const Placement& axis, int64_t inner,
                            float fill) {
  std::vector<float> result(outer * axis.size * inner, fill);
  const double step = static_cast<double>(axis.original) / static_cast<double>(axis.length);
  const double radius = std::max(step, 1.0);
  for (int64_t target = std::max<int64_t>(axis.start, 0); target < std::min(axis.start + axis.length, axis.size);
       ++target) {
    const double centre = (static_cast<double>(target - axis.start) + 0.5) * step - 0.5;
    const auto first = std::max<int64_t>(0, std::lround(std::ceil(centre - radius)));
    const auto last = std::min<int64_t>(axis.original - 1, std::lround(std::floor(centre + radius)));
    std::vector<float> weights;
    for (int64_t source = first; source <= last; ++source)
      weights.push_back(static_cast<float>(1 - std::fabs(static_cast<double>(source) - centre) / radius));
    const float total = std::accumulate(weights.begin(), weights.end(), 0.0f);
    for (int64_t row = 0; row < outer; ++row) {
      float* sums = &result[(row * axis.size + target) * inner];
      std::fill_n(sums, inner, 0);
      for (int64_t source = first; source <= last; ++source) {
        const T* line = &values[(row * axis.original + source) * inner];
        const float share = weights[source - first] / total;
        for (int64_t i = 0; i < inner; ++i) sums[i] += share * static_cast<float>(line[i]);
      }
    }
  }
  return result;
}

float for_channel(const std::vector<float>& values, int64_t channel, float otherwise) {
  return values.empty() ? otherwise : values[values.size() == 1 ? 0 : channel];
}

void check_options(const PictureOptions& options, const Port& port, int64_t channels) {
  for (const std::vector<float>& values : {options.mean, options.deviation}) {
    if (values.size() > 1 && std::ssize(values) != channels)
      fail("--mean and --std take one value, or one for each of the model's {} channels", channels);
  }
  if (std::ranges::count(options.deviation, 0) > 0) fail("--std cannot be 0");
  const bool lacks_range = port.type == DataType::Bool || (port.type == DataType::Int8 && options.mean.empty());
  if (lacks_range || port.type == DataType::String)
    fail("input '{}' is {}, which cannot hold pixels; for int8, try --mean 128", port.name, to_string(port));
}

float white_for(DataType type, const PictureOptions& options) {
  return options.scale.value_or(is_real(type) ? 1 : type == DataType::UInt16 ? Picture::kWhite : 255);
}

std::string describe(const Placement& down, const Placement& across, int64_t channels, float white,
                     const PictureOptions& options) {
  std::string how = fmt::format("{}x{}", across.original, down.original);
  if (across.length != across.original || down.length != down.original)
    how += fmt::format(" resized to {}x{}", across.length, down.length);
  if (across.length != across.size || down.length != down.size) {
    how += fmt::format(", {} to {}x{} at {},{}", options.fit == Fit::Crop ? "cropped" : "padded", across.size,
                       down.size, std::abs(across.start), std::abs(down.start));
  }
  how += fmt::format(", {}, from 0 to {}", channels == 1 ? "grey" : options.is_bgr ? "BGR" : "RGB", white);
  if (!options.mean.empty()) how += fmt::format(", less {}", fmt::join(options.mean, ","));
  if (!options.deviation.empty()) how += fmt::format(", over {}", fmt::join(options.deviation, ","));
  return how;
}

Tensor converted(const Tensor& values, DataType type) {
  if (is_real(type)) return values.cast(type);
  Elements elements(type);
  for (const float value : values.values<float>()) elements.add(double{std::round(value)});
  return elements.to_tensor(values.shape());
}

}  // namespace

std::optional<PictureAxes> picture_axes_of(const Port& port) {
  const std::vector<Dimension> axes = port.dimensions.value_or(std::vector<Dimension>());
  const auto is_channels = [&](size_t axis) { return axes[axis].size == 1 || axes[axis].size == 3; };
  if (axes.size() == 2) return PictureAxes{std::nullopt, 0, 1};
  if (axes.size() < 3 || axes.size() > 4 || (axes.size() == 4 && axes[0].size.value_or(1) != 1)) return std::nullopt;
  const size_t first = axes.size() - 3;
  if (axes[first].size != 3 && is_channels(first + 2)) return PictureAxes{first + 2, first, first + 1};
  if (first == 0 && !axes[0].size) {
    const bool is_batch_of_greys = axes[1].size && axes[2].size;
    return is_batch_of_greys ? std::optional(PictureAxes{std::nullopt, 1, 2}) : std::nullopt;
  }
  if (is_channels(first) || !axes[first].size) return PictureAxes{first, first + 1, first + 2};
  return std::nullopt;
}

Input fit_picture(const Picture& picture, const Port& port, const Shape& multiples, const PictureOptions& options) {
  const std::optional<PictureAxes> axes = picture_axes_of(port);
  if (!axes || !port.dimensions)
    fail("input '{}' is {}, which is not one picture of 1 or 3 channels; give it a .npy file", port.name,
         to_string(port));
  const std::vector<Dimension>& dimensions = *port.dimensions;
  const int64_t channels = axes->channels ? dimensions[*axes->channels].size.value_or(3) : 1;
  check_options(options, port, channels);

  const auto place = [&](size_t axis, int64_t original) {
    const int64_t size = size_for(dimensions[axis], original, multiples[axis], options.fit);
    return Placement{original, size, size};
  };
  Placement down = place(axes->height, picture.height);
  Placement across = place(axes->width, picture.width);
  if (options.fit != Fit::Stretch)
    keep_proportions(down, across, options, dimensions[axes->height].size || dimensions[axes->width].size);
  Shape shape(dimensions.size(), 1);
  shape[axes->height] = down.size;
  shape[axes->width] = across.size;
  if (axes->channels) shape[*axes->channels] = channels;
  Tensor tensor = Tensor::uninitialized(DataType::Float32, shape);

  const float fill = static_cast<float>(options.fill) * Picture::kWhite / 255;
  const std::vector<float> rows = resample(picture.pixels, 1, down, picture.width * Picture::kChannels, fill);
  const std::vector<float> rgb = resample(rows, down.size, across, Picture::kChannels, fill);
  const float white = white_for(port.type, options);
  const int64_t pixel_stride = tensor.strides()[axes->width];
  const std::span<float> values = tensor.mutable_values<float>();
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t start = channel * tensor.strides()[axes->channels.value_or(0)];
    const float mean = for_channel(options.mean, channel, 0);
    const float deviation = for_channel(options.deviation, channel, 1);
    for (int64_t pixel = 0; pixel < down.size * across.size; ++pixel) {
      const float* colour = &rgb[pixel * Picture::kChannels];
      const float level = channels == 1 ? 0.299f * colour[0] + 0.587f * colour[1] + 0.114f * colour[2]
                                        : colour[options.is_bgr ? 2 - channel : channel];
      values[start + pixel * pixel_stride] = (level / (Picture::kWhite / white) - mean) / deviation;
    }
  }
  std::string how = describe(down, across, channels, white, options);
  if (!dimensions[axes->height].size && !dimensions[axes->width].size)
    how += "; the model takes any size, and --dim sets one";
  return {.name = port.name, .tensor = converted(tensor, port.type), .how = how, .is_picture = true};
}

}  // namespace ortolan::cli
