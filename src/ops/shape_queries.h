#pragma once

#include "graph/binder.h"

namespace ortolan {

/// Integers that depend only on the shapes of the inputs, and so are known as soon as those are.
class ShapeQuery : public Operator {
 public:
  bool reads_only_shapes() const final { return true; }
  void infer_types(Inference& node) const override { node.set_type(DataType::Int64); }
  void bind(Binder& binder) const final;
};

/// What remains of a run of shape arithmetic: expressions over the axes of the node's inputs.
class ShapeExpressions final : public ShapeQuery {
 public:
  struct Binding {
    int symbol;
    size_t input;
    size_t axis;
  };

  /// `result` has a fixed shape, and contents in which every symbol has a binding.
  ShapeExpressions(const TensorInfo& result, std::vector<Binding> bindings)
      : shape_(*result.shape), expressions_(*result.contents), bindings_(std::move(bindings)) {}

  void infer_shapes(Inference& node) const override { node.set_shape(shape_); }
  std::optional<Dims> infer_contents(const Inference& node) const override;

 private:
  Dims shape_;
  Dims expressions_;
  std::vector<Binding> bindings_;
};

}  // namespace ortolan
