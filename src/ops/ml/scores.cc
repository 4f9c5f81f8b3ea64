#include "ops/ml/scores.h"

#include <cmath>
#include <numbers>

namespace ortolan {
namespace {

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

}  // namespace ortolan
