// From OpenCV to Ortolan and back, for the examples in C++.
#pragma once

#include <ortolan/ortolan.h>
#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

inline cv::Mat read_picture(const std::string& file, cv::ImreadModes mode = cv::IMREAD_COLOR) {
  if (!std::filesystem::exists(file)) throw std::runtime_error("there is no picture '" + file + "'");
  cv::Mat picture = cv::imread(file, mode);
  if (picture.empty()) throw std::runtime_error("'" + file + "' is not a picture that OpenCV can read");
  return picture;
}

/// Says what an example needs of a model, and what this one has.
inline std::runtime_error wrong_model(const ortolan::Model& model, const std::string& need) {
  std::string message = "the model must " + need + ", but it has";
  for (const ortolan::Port& port : model.inputs()) message += "\n  input '" + port.name + "': " + to_string(port);
  for (const ortolan::Port& port : model.outputs()) message += "\n  output '" + port.name + "': " + to_string(port);
  return std::runtime_error(message);
}

/// The width and height of the pictures that the model takes. Those that it leaves free come from `preferred`.
inline cv::Size input_size(const ortolan::Model& model, int channels, cv::Size preferred) {
  if (model.inputs().size() == 1) {
    const ortolan::Port& port = model.inputs()[0];
    cv::Size size = preferred;
    if (port.dimensions && port.dimensions->size() == 4) {
      size.height = static_cast<int>(port.dimensions->at(2).size.value_or(size.height));
      size.width = static_cast<int>(port.dimensions->at(3).size.value_or(size.width));
    }
    const bool is_real = port.type == ortolan::DataType::Float32 || port.type == ortolan::DataType::Float16;
    if (is_real && port.admits({1, channels, size.height, size.width})) return size;
  }
  throw wrong_model(model, "take one picture, as floats [1, " + std::to_string(channels) + ", height, width]");
}

/// Runs the model on a picture of floats. The outputs are float32, also from a model in half precision.
inline std::vector<ortolan::Tensor> run(const ortolan::Model& model, const cv::Mat& pixels) {
  // OpenCV interleaves the channels and the model wants them apart. Strides say so without a copy.
  const ortolan::Shape shape = {1, pixels.channels(), pixels.rows, pixels.cols};
  const ortolan::Strides strides = {0, 1, static_cast<int64_t>(pixels.step1()), pixels.channels()};
  auto input = ortolan::Tensor::wrap(ortolan::DataType::Float32, shape, strides, pixels.ptr<float>(), nullptr);

  const ortolan::Port& port = model.inputs()[0];
  if (port.type != input.type()) input = input.cast(port.type);
  std::vector<ortolan::Tensor> outputs;
  for (const auto& [name, output] : model.run({{port.name, input}})) {
    outputs.push_back(output.cast(ortolan::DataType::Float32));
  }
  return outputs;
}

/// A tensor [1, channels, ...] as a matrix with a row for each channel. It shares the tensor's memory.
inline cv::Mat channels_of(ortolan::Tensor& tensor) {
  const int64_t channels = tensor.shape()[1];
  const int64_t length = tensor.element_count() / std::max<int64_t>(channels, 1);
  return {static_cast<int>(channels), static_cast<int>(length), CV_32F, tensor.mutable_values<float>().data()};
}

/// Applies a softmax to a row or a column, unless the model has done so. Exports differ in this.
inline void to_probabilities(cv::Mat scores) {
  double lowest = 0;
  double highest = 0;
  cv::minMaxLoc(scores, &lowest, &highest);
  if (lowest >= 0 && std::abs(cv::sum(scores)[0] - 1) < 0.01) return;
  cv::exp(scores - highest, scores);
  scores /= cv::sum(scores)[0];
}
