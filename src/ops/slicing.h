#pragma once

#include "graph/binder.h"
#include "graph/registry.h"

namespace ortolan {

class Split final : public PortableOperator {
 public:
  explicit Split(const Attributes& attributes)
      : axis_(attributes.integer("axis", 0)), last_may_be_smaller_(attributes.opset() >= 18) {}

  size_t axis(size_t rank) const { return resolve_axis(axis_, rank); }

  void infer_shapes(Inference& node) const override;
  void bind(Binder& binder) const override;

 private:
  Dims even_sizes(const Dim& total, size_t count) const;

  int64_t axis_;
  bool last_may_be_smaller_;
};

class Concat final : public PortableOperator {
 public:
  explicit Concat(const Attributes& attributes)
      : axis_(attributes.opset() < 4 ? attributes.integer("axis", 1) : attributes.required<int64_t>("axis")) {}

  bool joins_inputs() const override { return true; }
  size_t joined_axis(size_t rank) const override { return resolve_axis(axis_, rank); }

  void infer_types(Inference& node) const override;
  void infer_shapes(Inference& node) const override;
  std::optional<Dims> infer_contents(const Inference& node) const override;
  void bind(Binder& binder) const override;

 private:
  int64_t axis_;
};

}  // namespace ortolan
