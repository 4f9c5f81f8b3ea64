#include "ops/ml/scores.h"

#include <cmath>
#include <numbers>

#include "graph/binder.h"

namespace ortolan {
namespace {

/// From the differences: the expansion into products would cancel for points that are close.
class SquaredDistances final : public Operator {
 public:
  void infer_types(Inference& node) const override {
    node.require_same_type();
    node.require_type(0, Floats::contains);
    node.set_type(node.type(0));
  }

  Cost cost() const override { return Cost::Quadratic; }

  void infer_shapes(Inference& node) const override {
    require(node.rank(0) == 2 && node.rank(1) == 2 && may_equal(node.shape(0)[1], node.shape(1)[1]),
            "the points must be rows of one length");
    node.set_shape({node.shape(0)[0], node.shape(1)[0]});
  }

  void bind(Binder& binder) const override {
    binder.add_step([&a = binder.dense_input(0), &b = binder.input(1, {{1, 0}, Layout::Packing::Dense}),
                     &out = binder.dense_output()](Threads threads) {
      const int64_t depth = a.shape[1];
      const int64_t columns = b.shape[0];
      threads.for_ranges(a.shape[0], static_cast<double>(depth * columns) / 2, [&](int64_t first, int64_t last) {
        Floats::visit(a.type, [&]<class T>() {
          for (int64_t row = first; row < last; ++row) {
            T* __restrict sums = out.as<T>() + row * columns;
            std::fill_n(sums, columns, T{0});
            for (int64_t k = 0; k < depth; ++k) {
              const T own = a.as<T>()[row * depth + k];
              const T* others = b.as<T>() + k * columns;
              for (int64_t i = 0; i < columns; ++i) sums[i] += (own - others[i]) * (own - others[i]);
            }
          }
        });
      });
    });
  }
};

/// By Winitzki's approximation of the inverse error function, as in the standard's reference.
Expr probit(const Expr& chances) {
  constexpr double kShape = 0.147;
  const Expr x = chances * 2 - 1;
  const Expr logarithm = op("Log", {(1 - x) * (1 + x)});
  const Expr middle = logarithm / 2 + 2 / (std::numbers::pi * kShape);
  return op("Sign", {x}) * op("Sqrt", {(op("Sqrt", {middle * middle - logarithm / kShape}) - middle) * 2});
}

}  // namespace

Transform transform_of(const Attributes& attributes) {
  return attributes.choice<Transform>("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Expr transformed(const Expr& scores, Transform transform) {
  switch (transform) {
    case Transform::None:
      return scores;
    case Transform::Softmax:
      return op("Softmax", {scores});
    case Transform::Logistic:
      return op("Sigmoid", {scores});
    case Transform::SoftmaxOfNonZero:
      return op("Softmax", {where(less(1e-7, op("Abs", {scores})), scores, -HUGE_VAL)});
    case Transform::Probit:
      return probit(scores);
  }
  fail(ErrorKind::InvalidModel, "there is no post_transform number {}", static_cast<int>(transform));
}

Expr feature_rows(Builder& node, DataType type) {
  return op("Expand", {cast(node.input(0), type), Ints{1, 1}});
}

Expr numbers_in(Builder& node, const std::string& name, DataType type) {
  const Tensor values = node.attributes().any_of({name, name + "_as_tensor"});
  return values ? node.constant(values.cast(type)) : Expr();
}

Expr numbers_for_scores(Builder& node, const std::string& name, int64_t count, DataType type) {
  const Expr numbers = numbers_in(node, name, type);
  if (numbers && (numbers.rank() != 1 || (numbers.fixed_size(0) != 1 && numbers.fixed_size(0) != count)))
    fail(ErrorKind::InvalidModel, "attribute '{}' must be a list of {}", name, count);
  return numbers;
}

Tensor class_labels(const Attributes& attributes) {
  Tensor labels = attributes.any_of({"classlabels_strings", "classlabels_ints", "classlabels_int64s"});
  if (!labels) fail(ErrorKind::InvalidModel, "it has no class labels");
  return labels;
}

Expr best_in_rows(const Expr& scores) {
  return op("ArgMax", {scores}, {{"axis", 1}, {"keepdims", 0}});
}

Expr squared_distances(const Expr& a, const Expr& b) {
  return a.builder().add(std::make_shared<SquaredDistances>(), {a, b})[0];
}

}  // namespace ortolan
