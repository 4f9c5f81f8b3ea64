#pragma once

#include "graph/binder.h"
#include "kernels/attention.h"

namespace ortolan {

/// MatMul(Softmax(MatMul(Q, K) * scale + mask), V), with every broadcast that those nodes allow. K comes transposed,
/// the mask is optional, and Q, K and V are at least matrices.
class ScaledAttention final : public Operator {
 public:
  ScaledAttention(float scale, bool zeroes_nan_rows) : setting_{scale, zeroes_nan_rows} {}

  OperatorPtr with_accuracy(Accuracy accuracy) const;

  /// The same operator, laying out its result so that a Transpose by `order` after it is dense.
  OperatorPtr with_output_order(Axes order) const;

  /// The same operator on tensors of rank 4, in which each head of K and V stands for that many in a row.
  OperatorPtr with_shared_heads(int64_t count) const;

  Cost cost() const override { return Cost::Quadratic; }

  void infer_shapes(Inference& node) const override;
  bool runs_on_devices(const Inputs& /*inputs*/, size_t /*output_count*/) const override { return true; }
  void bind(Binder& binder) const override;

 private:
  void add_tasks(Binder& binder, const AttentionViews& views) const;

  AttentionSetting setting_;
  Axes output_order_;
  int64_t sharing_heads_ = 1;
};

}  // namespace ortolan
