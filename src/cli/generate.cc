#include "generate.h"

#include <random>

#include "formats/elements.h"
#include "formats/failure.h"
#include "formats/fit_picture.h"

namespace ortolan::cli {
namespace {

Shape example_shape(const Port& port, int64_t length, const Shape& multiples) {
  constexpr int64_t kPictureSide = 224;
  if (!port.dimensions) fail("the model does not say how many axes '{}' has; give it a file", port.name);
  const std::vector<Dimension>& dimensions = *port.dimensions;
  Shape shape;
  for (const Dimension& dimension : dimensions) {
    const bool is_batch = (shape.empty() && dimensions.size() > 1) || dimension.name.starts_with("batch");
    const bool is_past = dimension.name.starts_with("past") && dimension.name.find('+') == std::string::npos;
    shape.push_back(is_batch ? 1 : is_past ? 0 : length);
  }
  const std::optional<PictureAxes> axes = picture_axes_of(port);
  if (axes && axes->channels && shape.size() == 4 && !dimensions[axes->width].size) {
    shape[*axes->channels] = 3;
    shape[axes->height] = shape[axes->width] = kPictureSide;
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t multiple = axis < multiples.size() ? multiples[axis] : 1;
    shape[axis] = dimensions[axis].size.value_or((shape[axis] + multiple - 1) / multiple * multiple);
  }
  return shape;
}

}  // namespace

Input generate(const Port& port, int64_t length, const Shape& multiples) {
  constexpr int64_t kSamplesPerSecond = 16000;
  if (port.type == DataType::Sequence)
    return {port.name, Tensor::sequence({generate(port.parts[0], length).tensor}), "generated: one item"};
  if (port.type == DataType::Map) {
    const Tensor one({1}, {1});
    return {port.name, Tensor::map(one.cast(port.parts[0].type), one.cast(port.parts[1].type)), "generated: one entry"};
  }
  const Shape shape = example_shape(port, length, multiples);
  const bool is_bytes = port.type == DataType::UInt8;
  if (!is_real(port.type) && !is_bytes) {
    const int64_t value = port.name == "sr" || port.name.ends_with("_rate") ? kSamplesPerSecond : 1;
    Tensor filled = Tensor::uninitialized(DataType::Int64, shape);
    std::ranges::fill(filled.mutable_values<int64_t>(), value);
    return {port.name, filled.cast(port.type), fmt::format("generated: all {}", value)};
  }
  Tensor tensor = Tensor::uninitialized(DataType::Float32, shape);
  std::mt19937 random(std::hash<std::string>()(port.name));
  std::uniform_real_distribution<float> uniform(0, is_bytes ? 255 : 1);
  for (float& value : tensor.mutable_values<float>()) value = uniform(random);
  return {port.name, tensor.cast(port.type), fmt::format("generated: random from 0 to {}", uniform.max())};
}

}  // namespace ortolan::cli
