#include "base/convert.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

struct Box {
  float top;
  float left;
  float bottom;
  float right;
  float area;
};

/// The boxes that have been kept, with each coordinate in an array of its own so that many are tested at once.
class KeptBoxes {
 public:
  void add(const Box& box) {
    tops_.push_back(box.top);
    lefts_.push_back(box.left);
    bottoms_.push_back(box.bottom);
    rights_.push_back(box.right);
    areas_.push_back(box.area);
  }

  bool suppresses(const Box box, float most_overlap) const {
    constexpr size_t kAtOnce = 64;
    for (size_t first = 0; first < areas_.size(); first += kAtOnce) {
      int overlaps = 0;
      for (size_t i = first, last = std::min(areas_.size(), first + kAtOnce); i < last; ++i) {
        const float height = std::min(+bottoms_[i], box.bottom) - std::max(+tops_[i], box.top);
        const float width = std::min(+rights_[i], box.right) - std::max(+lefts_[i], box.left);
        const float shared = height * width;
        overlaps |= static_cast<int>(height > 0) & static_cast<int>(width > 0) &
                    static_cast<int>(shared / (areas_[i] + box.area - shared) > most_overlap);
      }
      if (overlaps != 0) return true;
    }
    return false;
  }

 private:
  Reals tops_;
  Reals lefts_;
  Reals bottoms_;
  Reals rights_;
  Reals areas_;
};

/// Kept boxes by the vertical strips that they touch, so that a box is tested only against its neighbours.
class Strips {
 public:
  /// A strip is at least as wide as the mean box, which bounds the number of entries.
  Strips(std::span<const Box> boxes, int64_t most_kept) {
    constexpr int64_t kFewestInAStrip = 64;
    double right = -left_;
    double widths = 0;
    for (const Box& box : boxes) {
      left_ = std::min<double>(left_, box.left);
      right = std::max<double>(right, box.right);
      widths += std::fabs(double{box.right} - box.left);
    }
    const int64_t most = std::min(most_kept, std::ssize(boxes)) / kFewestInAStrip + 1;
    strips_.resize(
        std::clamp<int64_t>(convert<int64_t>((right - left_) / widths * static_cast<double>(boxes.size())), 1, most));
    scale_ = static_cast<double>(strips_.size()) / (right - left_);
  }

  /// False if a kept box suppresses it.
  bool add(const Box& box, float most_overlap) {
    const int64_t first = strip_at(box.left);
    const std::span touched = std::span(strips_).subspan(first, std::max(strip_at(box.right), first) - first + 1);
    const auto suppresses = [&](const KeptBoxes& kept) { return kept.suppresses(box, most_overlap); };
    if (std::ranges::any_of(touched, suppresses)) return false;
    for (KeptBoxes& kept : touched) kept.add(box);
    return true;
  }

 private:
  int64_t strip_at(float x) const {
    return std::clamp<int64_t>(convert<int64_t>((x - left_) * scale_), 0, std::ssize(strips_) - 1);
  }

  double left_ = std::numeric_limits<double>::infinity();
  double scale_;
  std::vector<KeptBoxes> strips_;
};

class NonMaxSuppression final : public ImmediateOperator {
 public:
  explicit NonMaxSuppression(const Attributes& attributes) : boxes_are_centred_(attributes.flag("center_point_box")) {}

  void infer_types(Inference& node) const override {
    for (const size_t index : {kBoxes, kScores}) node.require_type(index, TypeList<float>::contains);
    node.set_type(DataType::Int64);
  }

  void infer_shapes(Inference& node) const override {
    const Dims& boxes = node.shape(kBoxes);
    const Dims& scores = node.shape(kScores);
    require(boxes.size() == 3 && scores.size() == 3 && may_equal(boxes[2], 4) && may_equal(boxes[0], scores[0]) &&
                may_equal(boxes[1], scores[2]),
            "the boxes must be [batch, count, 4] and the scores [batch, classes, count]");
    node.set_shape({Dim::unknown(), 3});
  }

  std::vector<Tensor> compute(const Inputs& inputs, Threads threads) const override {
    const auto setting = [&](size_t index, double otherwise) {
      return inputs.has(index) && inputs.info(index).data.element_count() > 0 ? doubles_of(inputs.info(index).data)[0]
                                                                              : otherwise;
    };
    const Limits limits{convert<int64_t>(setting(kMostBoxes, 0)), static_cast<float>(setting(kMostOverlap, 0)),
                        setting(kScoreBar, NAN)};
    require(limits.overlap >= 0 && limits.overlap <= 1, "iou_threshold is {}, but must be from 0 to 1", limits.overlap);

    const Tensor boxes = inputs.dense(kBoxes);
    const Tensor scores = inputs.dense(kScores);
    const int64_t classes = scores.shape()[1];
    const int64_t count = scores.shape()[2];
    std::vector<Ints> chosen(count == 0 ? 0 : scores.shape()[0] * classes);
    threads.for_ranges(std::ssize(chosen), 20.0 * static_cast<double>(count), [&](int64_t first, int64_t last) {
      for (int64_t job = first; job < last; ++job) {
        chosen[job] = choose(boxes.values<float>().subspan(job / classes * count * 4),
                             scores.values<float>().subspan(job * count, count), limits);
      }
    });

    Ints rows;
    for (int64_t job = 0; job < std::ssize(chosen); ++job) {
      for (const int64_t box : chosen[job]) rows.insert(rows.end(), {job / classes, job % classes, box});
    }
    return {Tensor({std::ssize(rows) / 3, 3}, rows)};
  }

 private:
  enum : size_t { kBoxes, kScores, kMostBoxes, kMostOverlap, kScoreBar };

  struct Limits {
    int64_t boxes;
    float overlap;
    double score;  // NaN for none.
  };

  Box box_at(const float* c) const {
    Box box = boxes_are_centred_
                  ? Box{c[1] - c[3] / 2, c[0] - c[2] / 2, c[1] + c[3] / 2, c[0] + c[2] / 2}
                  : Box{std::min(c[0], c[2]), std::min(c[1], c[3]), std::max(c[0], c[2]), std::max(c[1], c[3])};
    box.area = (box.bottom - box.top) * (box.right - box.left);
    return box;
  }

  /// A heap gives the best boxes first without sorting those that are never reached.
  Ints choose(std::span<const float> boxes, std::span<const float> scores, const Limits& limits) const {
    Ints indices;
    std::vector<Box> candidates;
    std::vector<std::pair<float, int64_t>>
        heap;  // With the candidate's number negated, so that the earlier wins a tie.
    for (int64_t index = 0; index < std::ssize(scores); ++index) {
      if (scores[index] <= limits.score || std::isnan(scores[index])) continue;
      heap.emplace_back(scores[index], -std::ssize(indices));
      indices.push_back(index);
      candidates.push_back(box_at(&boxes[4 * index]));
    }
    if (heap.empty() || limits.boxes <= 0) return {};
    std::make_heap(heap.begin(), heap.end());

    Ints chosen;
    for (Strips kept(candidates, limits.boxes); !heap.empty() && std::ssize(chosen) < limits.boxes; heap.pop_back()) {
      std::pop_heap(heap.begin(), heap.end());
      const int64_t best = -heap.back().second;
      if (kept.add(candidates[best], limits.overlap)) chosen.push_back(indices[best]);
    }
    return chosen;
  }

  bool boxes_are_centred_;
};

}  // namespace

void add_suppression(Registry& registry) {
  registry.add<NonMaxSuppression>("NonMaxSuppression", {2, 5});
}

}  // namespace ortolan
