#pragma once

#include "graph/binder.h"
#include "graph/registry.h"

namespace ortolan {

class Reduce final : public Operator {
 public:
  enum class Kind { Sum, Mean, SumOfSquares, L2, Max, Min, Product };
  enum class Over { ListedAxes, SpatialAxes };

  Reduce(const Attributes& attributes, Kind kind, Over over);

  /// In increasing order; absent while they are not known.
  std::optional<Axes> axes(const Inputs& inputs) const;
  bool keeps_axes() const { return keeps_axes_; }

  void infer_types(Inference& node) const override;
  void infer_shapes(Inference& node) const override;
  std::optional<Dims> infer_contents(const Inference& node) const override;
  bool runs_on_devices(const Inputs& inputs, size_t output_count) const override;
  void bind(Binder& binder) const override;

 private:
  void bind_on_device(Binder& binder, const Axes& reduced) const;

  Kind kind_;
  Over over_;
  bool keeps_axes_;
  bool no_axes_means_all_;
};

}  // namespace ortolan
