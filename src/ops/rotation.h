#pragma once

#include "graph/binder.h"

namespace ortolan {

/// x * cosines + Concat(-second half of x, first half of x) * sines, along the last axis of float32 tensors, whose
/// other axes are broadcast. The tables are as wide as x, or else serve both of its halves.
class Rotation final : public Operator {
 public:
  void infer_shapes(Inference& node) const override;
  void bind(Binder& binder) const override;
};

}  // namespace ortolan
