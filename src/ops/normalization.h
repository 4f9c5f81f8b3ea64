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
  explicit Softmax(const Attributes& attributes, bool gives_logarithms)
      : gives_logarithms_(gives_logarithms),
        takes_later_axes_(attributes.opset() < 13),
        axis_(attributes.integer("axis", takes_later_axes_ ? 1 : -1)) {}

  RowAxes row_axes(size_t rank) const;

  void infer_types(Inference& node) const override;
  void infer_shapes(Inference& node) const override;
  bool runs_on_devices(const Inputs& /*inputs*/, size_t /*output_count*/) const override { return true; }
  void bind(Binder& binder) const override;

 private:
  bool gives_logarithms_;
  bool takes_later_axes_;
  int64_t axis_;
};

/// Also RMSNormalization, which subtracts no mean. The scale is optional here, for the sake of rewrites.
class LayerNormalization final : public Operator {
 public:
  LayerNormalization(int64_t axis, float epsilon, bool subtracts_mean)
      : axis_(axis), epsilon_(epsilon), subtracts_mean_(subtracts_mean) {}
  LayerNormalization(const Attributes& attributes, bool subtracts_mean)
      : LayerNormalization(attributes.integer("axis", -1), attributes.real("epsilon", 1e-5f), subtracts_mean) {}

  void infer_types(Inference& node) const override;
  void infer_shapes(Inference& node) const override;
  bool runs_on_devices(const Inputs& /*inputs*/, size_t output_count) const override { return output_count == 1; }
  void bind(Binder& binder) const override;

 private:
  void bind_on_device(Binder& binder, RowAxes axes) const;

  int64_t axis_;
  float epsilon_;
  bool subtracts_mean_;
};

}  // namespace ortolan
