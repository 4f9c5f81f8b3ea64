// Operators that rescale each row of a tensor by statistics of that row.
#pragma once

#include "graph/binder.h"
#include "graph/registry.h"

namespace ortolan {

/// The axes [first, last) that make up a row.
struct RowAxes {
  size_t first;
  size_t last;
};

class Softmax final : public Operator {
 public:
  explicit Softmax(const Attributes& attributes)
      : takes_later_axes_(attributes.opset() < 13), axis_(attributes.integer("axis", takes_later_axes_ ? 1 : -1)) {}

  RowAxes row_axes(size_t rank) const;

  void infer_types(Inference& node) const override;
  void infer_shapes(Inference& node) const override;
  void bind(Binder& binder) const override;

 private:
  bool takes_later_axes_;
  int64_t axis_;
};

/// Its scale is optional here, for the sake of rewrites.
class LayerNormalization final : public Operator {
 public:
  LayerNormalization(int64_t axis, float epsilon) : axis_(axis), epsilon_(epsilon) {}
  explicit LayerNormalization(const Attributes& attributes)
      : LayerNormalization(attributes.integer("axis", -1), attributes.real("epsilon", 1e-5f)) {}

  void infer_types(Inference& node) const override;
  void infer_shapes(Inference& node) const override;
  void bind(Binder& binder) const override;

 private:
  int64_t axis_;
  float epsilon_;
};

}  // namespace ortolan
