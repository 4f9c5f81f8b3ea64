// Operators that find the largest or smallest elements along an axis. A NaN is above every number, and ArgMin finds it
// too, as in NumPy.
#include "base/scalars.h"
#include "kernels/kernels.h"
#include "ops/lines.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// Skips whole blocks that lack `wanted`, in a loop that vectorises.
int64_t start_of_block_with(float wanted, const float* line, int64_t length) {
  constexpr int64_t kBlock = 32;
  int64_t start = 0;
  for (; start + kBlock < length; start += kBlock) {
    int matches = 0;
    for (int64_t i = 0; i < kBlock; ++i) matches += line[start + i] == wanted ? 1 : 0;
    if (matches > 0) break;
  }
  return start;
}

class ArgExtreme final : public Operator {
 public:
  ArgExtreme(const Attributes& attributes, bool is_max)
      : is_max_(is_max),
        axis_(attributes.integer("axis", 0)),
        keeps_axis_(attributes.flag("keepdims", true)),
        takes_last_(attributes.flag("select_last_index")) {}

  void infer_types(Inference& node) const override {
    node.require_type(0, NumbersAndBool::contains);
    node.set_type(DataType::Int64);
  }

  void infer_shapes(Inference& node) const override {
    Dims shape = node.shape(0);
    const size_t axis = resolve_axis(axis_, shape.size());
    const Dim length = std::exchange(shape[axis], 1);
    require(length != 0 || may_equal(product(shape), 0), "axis {} is empty", axis);
    if (!keeps_axis_) shape.erase(axis);
    node.set_shape(std::move(shape));
  }

  void bind(Binder& binder) const override {
    const size_t axis = resolve_axis(axis_, binder.node().rank(0));
    const Lines lines(binder, axis);
    Shape shape = lines.x->shape;
    shape[axis] = 1;
    const View& out = binder.temporary(DataType::Int64, shape, lines.order);
    binder.set_output(0, binder.reshape(out, binder.output_shape()));
    binder.add_step([this, lines, &out](Threads threads) {
      threads.for_ranges(
          lines.outer * lines.inner, static_cast<double>(lines.length + 4), [&](int64_t first, int64_t last) {
            NumbersAndBool::visit(lines.x->type, [&]<class T>() { search<T>(lines, first, last, out.as<int64_t>()); });
          });
    });
  }

 private:
  /// The extremes are found first, with vectors, and then where they are.
  template <class T>
  void search(const Lines& lines, int64_t first, int64_t last, int64_t* out) const {
    constexpr int64_t kStrip = 64;
    for (int64_t count = 0; first < last; first += count) {
      count = std::min({kStrip, last - first, lines.inner == 1 ? kStrip : lines.inner - first % lines.inner});
      const T* x = lines.x->as<T>() + lines.start(first, lines.length);
      const int64_t line_stride = lines.inner == 1 ? lines.length : 1;
      std::array<T, kStrip> extremes;
      if constexpr (std::same_as<T, float>) {
        const Reduction reduction = is_max_ ? Reduction::Max : Reduction::Min;
        if (lines.inner == 1)
          kernels().reduce_rows(reduction, {x, lines.length, 1}, count, lines.length, extremes.data());
        if (lines.inner > 1)
          kernels().reduce_columns(reduction, {x, lines.inner, 1}, lines.length, count, extremes.data());
      } else {
        for (int64_t i = 0; i < count; ++i) extremes[i] = extreme_of(x + i * line_stride, lines);
      }
      for (int64_t i = 0; i < count; ++i) out[first + i] = place_of(extremes[i], x + i * line_stride, lines);
    }
  }

  template <class T>
  T extreme_of(const T* line, const Lines& lines) const {
    T extreme = line[0];
    for (int64_t k = 1; k < lines.length; ++k)
      extreme = is_max_ ? kMaximum(extreme, line[k * lines.inner]) : kMinimum(extreme, line[k * lines.inner]);
    return extreme;
  }

  template <class T>
  int64_t place_of(T extreme, const T* line, const Lines& lines) const {
    const int64_t step = takes_last_ ? -1 : 1;
    const int64_t stride = lines.inner;
    int64_t place = takes_last_ ? lines.length - 1 : 0;
    if constexpr (std::same_as<T, float>) {
      if (stride == 1 && !takes_last_ && !std::isnan(extreme)) place = start_of_block_with(extreme, line, lines.length);
    }
    // A NaN is neither below nor above, so it stops the search, and no number is at the extreme of a line that has one.
    const int64_t last = takes_last_ ? 0 : lines.length - 1;
    while (place != last && line[place * stride] != extreme && !std::isnan(line[place * stride])) place += step;
    return place;
  }

  bool is_max_;
  int64_t axis_;
  bool keeps_axis_;
  bool takes_last_;
};

class TopK final : public Operator {
 public:
  explicit TopK(const Attributes& attributes)
      : axis_(attributes.integer("axis", -1)), takes_largest_(attributes.flag("largest", true)) {}

  void infer_types(Inference& node) const override {
    node.require_type(0, Numbers::contains);
    node.require_type(1, IndexTypes::contains);
    node.set_type(node.type(0));
    node.set_type(DataType::Int64, 1);
  }

  void infer_shapes(Inference& node) const override {
    Dims shape = node.shape(0);
    Dim& length = shape[resolve_axis(axis_, shape.size())];
    const Dim k = node.dim(1);
    require(may_reach(length - k, 0), "k is {}, but the axis has only {} elements", k, length);
    length = k;
    node.set_shape(shape, 0);
    node.set_shape(shape, 1);
  }

  void bind(Binder& binder) const override {
    const size_t axis = resolve_axis(axis_, binder.node().rank(0));
    const Lines lines(binder, axis);
    const View& values = lines.output(binder, 0);
    const View& places =
        binder.node().output_count() > 1 ? lines.output(binder, 1) : binder.temporary(DataType::Int64, values.shape);
    binder.add_step([this, lines, k = values.shape[axis], &values, &places](Threads threads) {
      threads.for_ranges(lines.outer * lines.inner, static_cast<double>(4 * lines.length + 50 * k),
                         [&](int64_t first, int64_t last) {
                           Numbers::visit(values.type, [&]<class T>() {
                             std::vector<Candidate> best;
                             for (int64_t line = first; line < last; ++line) {
                               const T* x = lines.x->as<T>() + lines.start(line, lines.length);
                               choose(x, lines.length, lines.inner, k, best);
                               for (int64_t i = 0, at = lines.start(line, k); i < k; ++i, at += lines.inner) {
                                 values.as<T>()[at] = x[best[i].second * lines.inner];
                                 places.as<int64_t>()[at] = best[i].second;
                               }
                             }
                           });
                         });
    });
  }

 private:
  /// A key, of which the smallest is the best, and a place, of which the earliest wins a tie. With all types ranked by
  /// such keys, the sorting is compiled once.
  using Candidate = std::pair<uint64_t, int64_t>;

  static void keep_best(std::vector<Candidate>& candidates, int64_t k) {
    std::nth_element(candidates.begin(), candidates.begin() + k - 1, candidates.end());
    candidates.resize(k);
  }

  /// Candidates are thinned to k whenever there are twice as many; after that, most elements fail one comparison.
  template <class T>
  void choose(const T* x, int64_t length, int64_t stride, int64_t k, std::vector<Candidate>& best) const {
    const uint64_t flip = takes_largest_ ? UINT64_MAX : 0;
    const bool takes_largest = takes_largest_;
    best.clear();
    std::optional<T> bar;
    for (int64_t i = 0; i < length; ++i) {
      if (bar) {
        while (i < length && (takes_largest ? x[i * stride] <= *bar : x[i * stride] >= *bar)) ++i;
        if (i == length) break;
      }
      best.emplace_back(ascending_key(x[i * stride]) ^ flip, i);
      if (std::ssize(best) < 2 * k + 8) continue;
      keep_best(best, k);
      bar = x[best.back().second * stride];
    }
    keep_best(best, k);
    std::sort(best.begin(), best.end());
  }

  int64_t axis_;
  bool takes_largest_;
};

}  // namespace

void add_ranking(Registry& registry) {
  registry.add<ArgExtreme>("ArgMax", 1, 1, true);
  registry.add<ArgExtreme>("ArgMin", 1, 1, false);
  registry.add<TopK>("TopK", 2, {1, 2}).formerly_attribute(1, "k");
}

}  // namespace ortolan
