#pragma once

#include "graph/binder.h"
#include "graph/registry.h"

namespace ortolan {

class Transpose final : public PortableOperator {
 public:
  explicit Transpose(const Attributes& attributes) : permutation_(attributes.find<Ints>("perm")) {}

  /// For each axis of the output, the axis of the input that it is.
  Axes order(size_t rank) const;

  void infer_shapes(Inference& node) const override;
  void bind(Binder& binder) const override;

 private:
  std::optional<Ints> permutation_;
};

}  // namespace ortolan
