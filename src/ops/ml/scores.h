// What the classifiers and regressors share.
#pragma once

#include "ops/compose.h"

namespace ortolan {

/// In the order of TreeEnsemble's numbers.
enum class Transform { None, Softmax, Logistic, SoftmaxOfNonZero, Probit };

Transform transform_of(const Attributes& attributes);
Expr transformed(const Expr& scores, Transform transform);

/// Input 0 as [rows, features] of `type`. A list is one row.
Expr feature_rows(Builder& node, DataType type = DataType::Float32);

/// A list of numbers among the attributes, which may also be spelled as a tensor; nothing if there is none.
Expr numbers_in(Builder& node, const std::string& name, DataType type = DataType::Float32);

/// The same for a list with a number for each of `count` scores, or one for all.
Expr numbers_for_scores(Builder& node, const std::string& name, int64_t count, DataType type = DataType::Float32);

Tensor class_labels(const Attributes& attributes);

/// The number of the largest in each row.
Expr best_in_rows(const Expr& scores);

}  // namespace ortolan
