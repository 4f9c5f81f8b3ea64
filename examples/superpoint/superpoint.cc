// Prints the key points of a picture, or those that two pictures share. One loaded model serves every size.
#include <iomanip>
#include <iostream>

#include "pictures.h"

namespace {

constexpr int cell = 8;    // The network gives one result for each square of this many pixels a side.
constexpr int radius = 4;  // A point is the best within this distance, and no nearer to an edge.
constexpr double least_score = 0.015;
constexpr double least_similarity = 0.75;
constexpr size_t most_points = 1000;

struct Features {
  std::vector<cv::Point> points;  ///< The best first.
  cv::Mat_<float> scores;         ///< Of each pixel.
  cv::Mat descriptors;            ///< A row of length 1 for each point.
};

/// A cell has a channel for each of its 64 pixels, and a last one that stands for no point.
cv::Mat scores_of_pixels(ortolan::Tensor& output, cv::Size size) {
  const cv::Mat cells = channels_of(output).t();
  const int across = size.width / cell;
  cv::Mat scores(size, CV_32F);
  for (int index = 0; index < cells.rows; ++index) {
    to_probabilities(cells.row(index));
    const cv::Mat square = cells.row(index).colRange(0, cell * cell).reshape(1, cell);
    square.copyTo(scores(cv::Rect(index % across * cell, index / across * cell, cell, cell)));
  }
  return scores;
}

std::vector<cv::Point> peaks_of(const cv::Mat_<float>& scores) {
  cv::Mat best_nearby;
  cv::dilate(scores, best_nearby, cv::Mat::ones(2 * radius + 1, 2 * radius + 1, CV_8U));
  std::vector<cv::Point> points;
  cv::findNonZero((scores == best_nearby) & (scores > least_score), points);

  const cv::Rect inner(radius, radius, scores.cols - 2 * radius, scores.rows - 2 * radius);
  std::erase_if(points, [&](cv::Point point) { return !inner.contains(point); });
  std::ranges::sort(points, std::greater(), [&](cv::Point point) { return scores(point); });
  points.resize(std::min(points.size(), most_points));
  return points;
}

/// Interpolates between the descriptors of the cells, each of which belongs to its cell's centre.
cv::Mat descriptors_at(const std::vector<cv::Point>& points, ortolan::Tensor& output) {
  if (points.empty()) return {};
  cv::Mat places;
  cv::Mat(points).convertTo(places, CV_32F, 1.0 / cell, 0.5 / cell - 0.5);

  const cv::Mat channels = channels_of(output);
  cv::Mat descriptors(places.rows, channels.rows, CV_32F);
  for (int channel = 0; channel < channels.rows; ++channel) {
    const cv::Mat plane = channels.row(channel).reshape(1, static_cast<int>(output.shape()[2]));
    cv::remap(plane, descriptors.col(channel), places, cv::noArray(), cv::INTER_LINEAR, cv::BORDER_REPLICATE);
  }
  for (int point = 0; point < descriptors.rows; ++point) cv::normalize(descriptors.row(point), descriptors.row(point));
  return descriptors;
}

Features features_of(const ortolan::Model& model, const cv::Mat& grey) {
  // The network would drop an incomplete cell. Padding completes it and, unlike scaling, moves no point.
  const cv::Size size((grey.cols + cell - 1) / cell * cell, (grey.rows + cell - 1) / cell * cell);
  if (input_size(model, 1, size) != size) throw wrong_model(model, "be exported with a dynamic height and width");
  cv::Mat pixels;
  cv::copyMakeBorder(grey, pixels, 0, size.height - grey.rows, 0, size.width - grey.cols, cv::BORDER_REPLICATE);
  pixels.convertTo(pixels, CV_32F, 1.0 / 255);

  std::vector<ortolan::Tensor> outputs = run(model, pixels);
  const auto shape_with = [&](int channels) {
    return ortolan::Shape{1, channels, size.height / cell, size.width / cell};
  };
  if (outputs.size() != 2 || outputs[0].shape() != shape_with(65) || outputs[1].shape() != shape_with(256)) {
    throw wrong_model(model, "give scores [1, 65, height / 8, width / 8] and descriptors [1, 256, the same]");
  }

  const cv::Mat scores = scores_of_pixels(outputs[0], size)(cv::Rect({}, grey.size()));
  const std::vector<cv::Point> points = peaks_of(scores);
  return {points, scores, descriptors_at(points, outputs[1])};
}

cv::Point place_of_largest(const cv::Mat& values) {
  cv::Point place;
  cv::minMaxLoc(values, nullptr, nullptr, nullptr, &place);
  return place;
}

/// Two points match if each is the other's most similar.
void print_matches(const Features& first, const Features& second) {
  if (first.points.empty() || second.points.empty()) return;
  const cv::Mat_<float> similarity = first.descriptors * second.descriptors.t();
  for (int from = 0; from < similarity.rows; ++from) {
    const int to = place_of_largest(similarity.row(from)).x;
    if (place_of_largest(similarity.col(to)).y != from || similarity(from, to) < least_similarity) continue;
    std::cout << similarity(from, to) << " " << first.points[from] << " is " << second.points[to] << "\n";
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: superpoint MODEL PICTURE [OTHER_PICTURE]\n";
    return 2;
  }
  const ortolan::Model model(argv[1]);
  const Features features = features_of(model, read_picture(argv[2], cv::IMREAD_GRAYSCALE));

  std::cout << std::fixed << std::setprecision(4);
  if (argc == 4) {
    print_matches(features, features_of(model, read_picture(argv[3], cv::IMREAD_GRAYSCALE)));
  } else {
    for (const cv::Point point : features.points) std::cout << features.scores(point) << " " << point << "\n";
  }
} catch (const std::exception& error) {
  std::cerr << "superpoint: " << error.what() << "\n";
  return 1;
}
