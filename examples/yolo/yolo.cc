// Finds the objects in a picture with YOLOv8, and their masks if the model is a -seg one.
#include <iomanip>
#include <iostream>
#include <regex>

#include "pictures.h"

namespace {

// The defaults of Ultralytics.
constexpr double least_score = 0.25;
constexpr double most_overlap = 0.7;
constexpr size_t most_objects = 300;

struct Object {
  int kind = 0;
  double score = 0;
  cv::Rect2d box;
  cv::Mat mask_weights;  ///< A row: how much of each prototype the mask has.
  cv::Mat mask;          ///< Of the pixels in the box.
};

/// A picture that is scaled to fit the model's input without distortion, between grey bars.
struct Letterbox {
  Letterbox(const cv::Mat& picture, cv::Size size) : whole({}, picture.size()) {
    scale = std::min(size.width / whole.width, size.height / whole.height);
    const cv::Size scaled(std::max(1, cvRound(whole.width * scale)), std::max(1, cvRound(whole.height * scale)));
    corner = cv::Point((size.width - scaled.width) / 2, (size.height - scaled.height) / 2);

    cv::Mat canvas(size, CV_8UC3, cv::Scalar::all(114));
    cv::resize(picture, canvas(cv::Rect(corner, scaled)), scaled);
    cv::cvtColor(canvas, canvas, cv::COLOR_BGR2RGB);
    canvas.convertTo(pixels, CV_32F, 1.0 / 255);
  }

  cv::Rect2d to_picture(const cv::Rect2d& box) const {
    return cv::Rect2d((box.tl() - corner) / scale, (box.br() - corner) / scale) & whole;
  }

  cv::Rect2d whole;
  double scale;
  cv::Point2d corner;
  cv::Mat pixels;
};

/// Ultralytics stores them in the model, as "{0: 'person', 1: 'bicycle'}".
std::vector<std::string> class_names(const ortolan::Model& model) {
  std::vector<std::string> names;
  if (!model.metadata().custom.contains("names")) return names;
  const std::string& text = model.metadata().custom.at("names");
  const std::regex entry(R"(\d+: (['"])(.*?)\1)");
  for (std::sregex_iterator match(text.begin(), text.end(), entry), end; match != end; ++match) {
    names.push_back(match->str(2));
  }
  return names;
}

/// Each row of `table` has a box's centre and size, a score for each class, and then any weights of a mask.
std::vector<Object> candidates_in(const cv::Mat& table, int classes) {
  std::vector<Object> candidates;
  for (int index = 0; index < table.rows; ++index) {
    const cv::Mat_<float> row = table.row(index);
    double score = 0;
    cv::Point best;
    cv::minMaxLoc(row.colRange(4, 4 + classes), nullptr, &score, nullptr, &best);
    if (score <= least_score) continue;
    const cv::Rect2d box(row(0) - row(2) / 2, row(1) - row(3) / 2, row(2), row(3));
    candidates.push_back({best.x, score, box, row.colRange(4 + classes, row.cols), {}});
  }
  return candidates;
}

/// Non-maximum suppression: of the boxes of one class that overlap, the best stays.
std::vector<Object> without_duplicates(std::vector<Object> candidates) {
  std::ranges::sort(candidates, std::greater(), &Object::score);
  std::vector<Object> kept;
  for (const Object& candidate : candidates) {
    const auto is_same_object = [&](const Object& other) {
      const double shared = (candidate.box & other.box).area();
      const double joined = candidate.box.area() + other.box.area() - shared;
      return candidate.kind == other.kind && shared > most_overlap * joined;
    };
    if (kept.size() < most_objects && std::ranges::none_of(kept, is_same_object)) kept.push_back(candidate);
  }
  return kept;
}

/// The pixels whose centres are in the box.
cv::Rect pixels_in(const cv::Rect2d& box) {
  return {cv::Point(box.tl()), cv::Point(box.br())};
}

cv::Mat mask_of(const Object& object, ortolan::Tensor& prototypes, const Letterbox& letterbox) {
  const cv::Mat mixed = object.mask_weights * channels_of(prototypes);
  const cv::Mat logits = mixed.reshape(1, static_cast<int>(prototypes.shape()[2]));

  // The prototypes cover the whole letterbox, but coarsely. OpenCV counts from the centre of the first pixel.
  const cv::Rect area = pixels_in(object.box);
  const cv::Point2d half(0.5, 0.5);
  const double coarseness = 1.0 * letterbox.pixels.cols / logits.cols;
  const cv::Point2d first = ((cv::Point2d(area.tl()) + half) * letterbox.scale + letterbox.corner) / coarseness - half;
  const double step = letterbox.scale / coarseness;
  const cv::Matx23d to_logits(step, 0, first.x, 0, step, first.y);

  cv::Mat fine;
  cv::warpAffine(logits, fine, to_logits, area.size(), cv::INTER_LINEAR | cv::WARP_INVERSE_MAP, cv::BORDER_REPLICATE);
  return fine > 0;
}

/// Boxes and masks are in the pixels of `picture`, which is BGR as OpenCV's pictures are.
std::vector<Object> detect(const ortolan::Model& model, const cv::Mat& picture) {
  const Letterbox letterbox(picture, input_size(model, 3, {640, 640}));
  std::vector<ortolan::Tensor> outputs = run(model, letterbox.pixels);

  const std::string need =
      "give [1, 4 + classes, boxes], as YOLOv8 does to detect or segment when exported without NMS";
  const bool has_masks = outputs.size() == 2 && outputs[1].rank() == 4;
  if (outputs.size() != (has_masks ? 2 : 1) || outputs[0].rank() != 3) throw wrong_model(model, need);
  const cv::Mat table = channels_of(outputs[0]).t();
  const int classes = table.cols - 4 - (has_masks ? static_cast<int>(outputs[1].shape()[1]) : 0);
  // Other tasks and generations give three axes too, which would decode to nonsense.
  const auto named = std::ssize(class_names(model));
  const bool is_plausible = named > 0 ? classes == named : classes > 0 && table.rows > table.cols;
  if (!is_plausible) throw wrong_model(model, need);

  std::vector<Object> objects;
  for (Object& object : without_duplicates(candidates_in(table, classes))) {
    object.box = letterbox.to_picture(object.box);
    if (pixels_in(object.box).empty()) continue;
    if (has_masks) object.mask = mask_of(object, outputs[1], letterbox);
    objects.push_back(object);
  }
  return objects;
}

void draw(const Object& object, cv::Mat& picture) {
  cv::RNG random(object.kind + 1);
  const cv::Scalar colour(random.uniform(0, 256), random.uniform(0, 256), random.uniform(0, 256));
  if (!object.mask.empty()) {
    cv::Mat inside = picture(pixels_in(object.box));
    const cv::Mat tinted = inside * 0.5 + colour * 0.5;
    tinted.copyTo(inside, object.mask);
  }
  cv::rectangle(picture, pixels_in(object.box), colour);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: yolo MODEL PICTURE [DRAWING]\n";
    return 2;
  }
  const ortolan::Model model(argv[1]);
  const std::vector<std::string> names = class_names(model);
  cv::Mat picture = read_picture(argv[2]);

  for (const Object& object : detect(model, picture)) {
    std::cout << std::fixed << std::setprecision(2) << object.score << " "
              << (names.empty() ? std::to_string(object.kind) : names[object.kind]) << std::setprecision(1) << " from "
              << object.box.tl() << " to " << object.box.br();
    if (!object.mask.empty()) std::cout << ", with a mask of " << cv::countNonZero(object.mask) << " pixels";
    std::cout << "\n";
    draw(object, picture);
  }
  if (argc == 4 && !(cv::haveImageWriter(argv[3]) && cv::imwrite(argv[3], picture))) {
    throw std::runtime_error("cannot write a picture to '" + std::string(argv[3]) + "'");
  }
} catch (const std::exception& error) {
  std::cerr << "yolo: " << error.what() << "\n";
  return 1;
}
