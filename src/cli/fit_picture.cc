#include "fit_picture.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace ortolan::cli {
namespace {

struct PictureLayout {
  bool channels_first;
  int64_t channels;
  int64_t height;
  int64_t width;
};

PictureLayout layout_of(const Port& port, const Picture& picture) {
  std::vector<Dimension> axes = port.dimensions.value_or(std::vector<Dimension>());
  if (axes.size() == 4 && axes[0].size.value_or(1) == 1) axes.erase(axes.begin());
  const auto is_channels = [](const Dimension& axis) { return axis.size == 1 || axis.size == 3; };
  // [batch, 28, 28] is for grey pictures.
  if (port.dimensions && port.dimensions->size() == 3 && !axes[0].size && !is_channels(axes[2]))
    axes[0].size = axes[1].size && axes[2].size ? 1 : 0;
  if (axes.size() == 3) {
    const bool first = axes[0].size == 3 || !is_channels(axes[2]);
    const Dimension& channels = axes[first ? 0 : 2];
    if (is_channels(channels) || !channels.size) {
      return {first, channels.size.value_or(3), axes[first ? 1 : 0].size.value_or(picture.height),
              axes[first ? 2 : 1].size.value_or(picture.width)};
    }
  }
  throw std::runtime_error(
      fmt::format("input '{}' is {}, which is not one picture of 1 or 3 channels; give it a .npy file", port.name,
                  to_string(port)));
}

/// Resizes the middle axis of [outer, from, inner] with a triangle filter, which widens when shrinking so as not to
/// alias.
template <class T>
std::vector<float> resample(const std::vector<T>& values, int64_t outer, int64_t from, int64_t to, int64_t inner) {
  std::vector<float> result(outer * to * inner);
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double radius = std::max(step, 1.0);
  for (int64_t target = 0; target < to; ++target) {
    const double centre = (static_cast<double>(target) + 0.5) * step - 0.5;
    const auto first = std::max<int64_t>(0, std::lround(std::ceil(centre - radius)));
    const auto last = std::min<int64_t>(from - 1, std::lround(std::floor(centre + radius)));
    const auto weight = [&](int64_t source) { return 1 - std::fabs(static_cast<double>(source) - centre) / radius; };
    double total = 0;
    for (int64_t source = first; source <= last; ++source) total += weight(source);
    for (int64_t source = first; source <= last; ++source) {
      const auto share = static_cast<float>(weight(source) / total);
      for (int64_t row = 0; row < outer; ++row) {
        for (int64_t i = 0; i < inner; ++i)
          result[(row * to + target) * inner + i] +=
              share * static_cast<float>(values[(row * from + source) * inner + i]);
      }
    }
  }
  return result;
}

float for_channel(const std::vector<float>& values, int64_t channel) {
  return values[values.size() == 1 ? 0 : channel];
}

void check_normalization(const Normalization& normalization, int64_t channels, bool applies) {
  for (const std::vector<float>& values : {normalization.mean, normalization.deviation}) {
    if (values.size() != 1 && std::ssize(values) != channels) {
      throw std::runtime_error(
          fmt::format("--mean and --std take one value, or one for each of the model's {} channels", channels));
    }
  }
  if (std::ranges::count(normalization.deviation, 0) > 0) throw std::runtime_error("--std cannot be 0");
  if (!applies && normalization != Normalization())
    throw std::runtime_error("--mean and --std do not apply, since the model takes integers");
}

}  // namespace

FittedPicture fit_picture(const Picture& picture, const Port& port, const Normalization& normalization) {
  const auto [channels_first, channels, height, width] = layout_of(port, picture);
  const bool is_real = name_of(port.type).find("float") != std::string_view::npos;
  if (port.type == DataType::Int8 || port.type == DataType::Bool) {
    throw std::runtime_error(
        fmt::format("input '{}' is {}, which cannot hold pixels; give it a .npy file", port.name, to_string(port)));
  }
  check_normalization(normalization, channels, is_real);

  Shape shape = channels_first ? Shape{channels, height, width} : Shape{height, width, channels};
  if (port.dimensions->size() == 4) shape.insert(0, 1);
  Tensor tensor = Tensor::uninitialized(DataType::Float32, shape);
  const std::span<float> values = tensor.mutable_values<float>();

  const std::vector<float> rows =
      resample(picture.pixels, 1, picture.height, height, picture.width * Picture::kChannels);
  const std::vector<float> rgb = resample(rows, height, picture.width, width, Picture::kChannels);
  for (int64_t pixel = 0; pixel < height * width; ++pixel) {
    const float* colour = &rgb[pixel * Picture::kChannels];
    for (int64_t channel = 0; channel < channels; ++channel) {
      const float level =
          channels == 3 ? colour[channel] : 0.299f * colour[0] + 0.587f * colour[1] + 0.114f * colour[2];
      const float scaled =
          (level / 255 - for_channel(normalization.mean, channel)) / for_channel(normalization.deviation, channel);
      values[channels_first ? channel * height * width + pixel : pixel * channels + channel] =
          is_real ? scaled : std::round(level);
    }
  }

  std::string done = fmt::format("{}x{}", picture.width, picture.height);
  if (width != picture.width || height != picture.height) done += fmt::format(" resized to {}x{}", width, height);
  done += fmt::format(", {}, from 0 to {}", channels == 3 ? "RGB" : "grey", is_real ? 1 : 255);
  if (normalization != Normalization()) {
    done +=
        fmt::format(", less {}, over {}", fmt::join(normalization.mean, ","), fmt::join(normalization.deviation, ","));
  }
  return {tensor.cast(port.type), done};
}

}  // namespace ortolan::cli
