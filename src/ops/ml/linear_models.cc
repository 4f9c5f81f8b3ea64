// Linear models and support vector machines.
#include <cmath>
#include <numeric>

#include "graph/binder.h"
#include "ops/ml/distances.h"
#include "ops/ml/scores.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// An attribute as a matrix with that many rows, and that many columns if that is given.
Expr matrix_in(Builder& node, const std::string& name, int64_t rows, std::optional<int64_t> columns = std::nullopt) {
  const Expr values = numbers_in(node, name);
  if (!values) fail(ErrorKind::InvalidModel, "attribute '{}' is missing", name);
  const int64_t count = values.fixed_size(0);
  if (rows <= 0 || count % rows != 0 || (columns && count / rows != *columns)) {
    fail(ErrorKind::InvalidModel, "attribute '{}' has {} entries, but needs {} rows of {}", name, count, rows,
         columns ? text("{}", *columns) : "one length");
  }
  return reshape(values, {rows, -1});
}

Expr dot_products(const Expr& rows, const Expr& other_rows) {
  return op("Gemm", {rows, other_rows}, {{"transB", 1}});
}

Expr linear_scores(Builder& node, int64_t count) {
  return plus(dot_products(feature_rows(node), matrix_in(node, "coefficients", count)),
              numbers_for_scores(node, "intercepts", count));
}

void linear_regressor(Builder& node) {
  const int64_t targets = node.attributes().count("targets", 1);
  node.set_output(transformed(linear_scores(node, targets), transform_of(node.attributes())));
}

void linear_classifier(Builder& node) {
  const Tensor labels = class_labels(node.attributes());
  const int64_t intercepts = std::ssize(node.attributes().reals("intercepts"));
  if (intercepts > labels.element_count()) fail(ErrorKind::InvalidModel, "it has more intercepts than classes");
  const Expr scores = linear_scores(node, intercepts > 0 ? intercepts : labels.element_count());
  const Transform transform = transform_of(node.attributes());
  if (intercepts != 1 || labels.element_count() != 2)
    return node.set_outputs({gather(labels, best_in_rows(scores)), transformed(scores, transform)});

  // One score, which is for the second class.
  const Expr both = concat({op("Neg", {scores}), scores}, 1);
  node.set_outputs({gather(labels, best_in_rows(both)),
                    transform == Transform::None ? concat({1 - scores, scores}, 1) : transformed(both, transform)});
}

/// [rows, support vectors]
Expr kernel_values(Builder& node, int64_t vector_count) {
  enum class Kind { Linear, Polynomial, Radial, Sigmoid };
  const auto kind = node.attributes().choice<Kind>("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  Reals parameters = node.attributes().reals("kernel_params");
  parameters.resize(3);
  const float gamma = parameters[0];
  const Expr vectors = matrix_in(node, "support_vectors", vector_count);
  if (kind == Kind::Radial) return op("Exp", {squared_distances(feature_rows(node), vectors) * -gamma});
  const Expr products = dot_products(feature_rows(node), vectors);
  if (kind == Kind::Linear) return products;
  const Expr shifted = products * gamma + parameters[1];
  return kind == Kind::Sigmoid ? op("Tanh", {shifted}) : op("Pow", {shifted, parameters[2]});
}

void svm_regressor(Builder& node) {
  const int64_t vector_count = node.attributes().integer("n_supports", 0);
  const Expr terms = vector_count > 0 ? kernel_values(node, vector_count) : feature_rows(node);
  const Expr scores = plus(dot_products(terms, matrix_in(node, "coefficients", 1)), numbers_for_scores(node, "rho", 1));
  const bool detects_outliers = node.attributes().flag("one_class");
  node.set_output(detects_outliers ? where(less(0, scores), number(node, scores.type(), 1), -1)
                                   : transformed(scores, transform_of(node.attributes())));
}

/// From the chance of each class against each later one to the chance of each class, by the second method of Wu, Lin
/// and Weng (2004). It stops where LIBSVM does, so as to give what the model gave where it was trained.
class PairwiseCoupling final : public Operator {
 public:
  explicit PairwiseCoupling(int64_t classes) : classes_(classes) {}

  Cost cost() const override { return Cost::Quadratic; }

  void infer_shapes(Inference& node) const override { node.set_shape({node.shape(0)[0], classes_}); }

  void bind(Binder& binder) const override {
    binder.add_step([this, &pairs = binder.dense_input(0), &out = binder.dense_output()](Threads threads) {
      threads.for_ranges(
          out.shape[0], 50.0 * static_cast<double>(classes_ * classes_), [&](int64_t first, int64_t last) {
            for (int64_t row = first; row < last; ++row)
              std::ranges::copy(couple(pairs.as<float>() + row * pairs.shape[1]), out.as<float>() + row * classes_);
          });
    });
  }

 private:
  /// Minimises p' Q p over the probabilities p, one coordinate at a time.
  std::vector<double> couple(const float* pairs) const {
    constexpr int kMostSweeps = 100;
    const int64_t n = classes_;
    std::vector<double> q(n * n);
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = i + 1; j < n; ++j) {
        const double wins = std::clamp<double>(*pairs++, 1e-7, 1 - 1e-7);
        q[i * n + i] += (1 - wins) * (1 - wins);
        q[j * n + j] += wins * wins;
        q[i * n + j] = q[j * n + i] = -wins * (1 - wins);
      }
    }

    std::vector<double> p(n, 1 / static_cast<double>(n));
    std::vector<double> slopes(n);
    for (int64_t i = 0; i < n; ++i) slopes[i] = std::inner_product(p.begin(), p.end(), q.begin() + i * n, 0.0);
    const auto level = [&] { return std::inner_product(p.begin(), p.end(), slopes.begin(), 0.0); };
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      const auto is_settled = [&, wanted = level()](double slope) {
        return std::fabs(slope - wanted) < 0.005 / static_cast<double>(n);
      };
      if (std::ranges::all_of(slopes, is_settled)) break;
      for (int64_t i = 0; i < n; ++i) {
        const double step = (level() - slopes[i]) / q[i * n + i];
        p[i] += step;
        for (int64_t j = 0; j < n; ++j) {
          slopes[j] = (slopes[j] + step * q[i * n + j]) / (1 + step);
          p[j] /= 1 + step;
        }
      }
    }
    return p;
  }

  int64_t classes_;
};

struct Contests {
  Expr scores;  // [rows, pairs of classes], above 0 where the earlier class wins.
  Expr votes;   // [rows, classes]
};

Contests one_against_one(Builder& node, const Ints& vectors_per_class) {
  const int64_t classes = std::ssize(vectors_per_class);
  const int64_t vector_count = std::accumulate(vectors_per_class.begin(), vectors_per_class.end(), int64_t{0});
  const Expr values = kernel_values(node, vector_count);
  const Expr coefficients = matrix_in(node, "coefficients", classes - 1, vector_count);

  // Each class's vectors give it a term against each of the other classes.
  Arguments terms;
  int64_t start = 0;
  for (const int64_t count : vectors_per_class) {
    terms.emplace_back(
        dot_products(slice(values, 1, start, start + count), slice(coefficients, 1, start, start + count)));
    start += count;
  }
  Ints earlier;
  Ints later;
  Ints contests(classes * (classes - 1));  // For each class and rival, where in [wins, losses] the class's vote is.
  const int64_t pairs = std::ssize(contests) / 2;
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) {
      contests[earlier.emplace_back(i * (classes - 1) + j - 1)] = std::ssize(later);
      contests[j * (classes - 1) + i] = std::ssize(later) + pairs;
      later.push_back(j * (classes - 1) + i);
    }
  }
  const Expr all_terms = concat(terms, 1);
  const Expr scores =
      plus(gather(all_terms, earlier, 1) + gather(all_terms, later, 1), numbers_for_scores(node, "rho", pairs));
  const Expr wins = cast(less(0, scores), DataType::Float32);
  return {scores,
          op("ReduceSum", {gather(concat({wins, 1 - wins}, 1), Tensor({classes, classes - 1}, contests), 1), Ints{2}},
             {{"keepdims", 0}})};
}

void svm_classifier(Builder& node) {
  const Tensor labels = class_labels(node.attributes());
  const int64_t classes = labels.element_count();
  const Transform transform = transform_of(node.attributes());
  const Ints vectors_per_class = node.attributes().integers("vectors_per_class");
  if (vectors_per_class.empty()) {
    const Expr scores = plus(dot_products(feature_rows(node), matrix_in(node, "coefficients", classes)),
                             numbers_for_scores(node, "rho", classes));
    return node.set_outputs({gather(labels, best_in_rows(scores)), transformed(scores, transform)});
  }
  const auto is_count = [](int64_t count) { return count >= 0; };
  if (std::ssize(vectors_per_class) != classes || !std::ranges::all_of(vectors_per_class, is_count)) {
    fail(ErrorKind::InvalidModel, "vectors_per_class must have a count for each class");
  }

  const auto [scores, votes] = one_against_one(node, vectors_per_class);
  Expr reported = classes == 2 ? concat({op("Neg", {scores}), scores}, 1) : scores;
  const int64_t pairs = classes * (classes - 1) / 2;
  if (const Expr slopes = numbers_for_scores(node, "prob_a", pairs)) {
    const Expr chances = op("Sigmoid", {op("Neg", {plus(scores * slopes, numbers_for_scores(node, "prob_b", pairs))})});
    reported = node.add(std::make_shared<PairwiseCoupling>(classes), {chances})[0];
  }
  node.set_outputs({gather(labels, best_in_rows(votes)), transformed(reported, transform)});
}

void distances(Builder& node) {
  const Expr squares = squared_distances(node.input(0), node.input(1));
  node.set_output(node.attributes().choice<bool>("metric", {"sqeuclidean", "euclidean"}) ? op("Sqrt", {squares})
                                                                                         : squares);
}

}  // namespace

void add_linear_models(Registry& registry) {
  registry.compose("ai.onnx.ml.LinearRegressor", 1, 1, linear_regressor);
  registry.compose("ai.onnx.ml.LinearClassifier", 1, {1, 2}, linear_classifier);
  registry.compose("ai.onnx.ml.SVMRegressor", 1, 1, svm_regressor);
  registry.compose("ai.onnx.ml.SVMClassifier", 1, {1, 2}, svm_classifier);
  registry.compose("com.microsoft.CDist", 2, 1, distances);
}

}  // namespace ortolan
