// Prints the five likeliest classes of a picture, by a model that was trained on ImageNet.
#include <fstream>
#include <iomanip>
#include <iostream>

#include "pictures.h"

namespace {

/// The middle of the picture, in the form that torchvision and timm train on.
cv::Mat prepare(const cv::Mat& picture, cv::Size size) {
  constexpr double share_kept = 224.0 / 256;
  const double scale = share_kept * std::min(1.0 * picture.cols / size.width, 1.0 * picture.rows / size.height);
  const cv::Size kept(std::max(1, cvRound(size.width * scale)), std::max(1, cvRound(size.height * scale)));
  const cv::Point corner((picture.cols - kept.width) / 2, (picture.rows - kept.height) / 2);

  // OpenCV's linear filter skips pixels when it shrinks.
  cv::Mat pixels;
  cv::resize(picture(cv::Rect(corner, kept)), pixels, size, 0, 0, scale > 1 ? cv::INTER_AREA : cv::INTER_LINEAR);
  cv::cvtColor(pixels, pixels, cv::COLOR_BGR2RGB);
  pixels.convertTo(pixels, CV_32F, 1.0 / 255);
  cv::subtract(pixels, cv::Scalar(0.485, 0.456, 0.406), pixels);
  cv::divide(pixels, cv::Scalar(0.229, 0.224, 0.225), pixels);
  return pixels;
}

std::vector<std::string> read_labels(const std::string& file, int classes) {
  std::ifstream stream(file);
  if (!stream) throw std::runtime_error("cannot read the labels '" + file + "'");
  std::vector<std::string> labels;
  for (std::string line; std::getline(stream, line);) labels.push_back(line);
  if (std::ssize(labels) != classes) {
    throw std::runtime_error("'" + file + "' must have a line for each of " + std::to_string(classes) + " classes");
  }
  return labels;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: classify MODEL PICTURE [LABELS]\n";
    return 2;
  }
  const ortolan::Model model(argv[1]);
  const cv::Mat pixels = prepare(read_picture(argv[2]), input_size(model, 3, {224, 224}));

  ortolan::Tensor output = run(model, pixels).at(0);
  if (output.rank() < 2 || output.shape()[1] != output.element_count()) {
    throw wrong_model(model, "give scores [1, classes]");
  }
  const cv::Mat scores = channels_of(output);
  to_probabilities(scores);

  const auto labels = argc == 4 ? read_labels(argv[3], scores.rows) : std::vector<std::string>();
  cv::Mat ranking;
  cv::sortIdx(scores, ranking, cv::SORT_EVERY_COLUMN | cv::SORT_DESCENDING);
  std::cout << std::fixed << std::setprecision(4);
  for (int place = 0; place < std::min(5, scores.rows); ++place) {
    const int index = ranking.at<int>(place);
    std::cout << scores.at<float>(index) << " " << (labels.empty() ? std::to_string(index) : labels[index]) << "\n";
  }
} catch (const std::exception& error) {
  std::cerr << "classify: " << error.what() << "\n";
  return 1;
}
