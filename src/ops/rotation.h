#pragma once

#include "graph/binder.h"

namespace ortolan {

/// x * cosines + Concat(-second half of x, first half of x) * sines, along the last axis of float32 tensors, whose
/// other axes are broadcast. The tables are as wide as x, or else serve both of its halves.
class Rotation final : public Operator {
 public:
  void infer_shapes(Inference& node) const override;
  bool runs_on_devices(const Inputs& /*inputs*/, size_t /*output_count*/) const override { return true; }
  void bind(Binder& binder) const override;
};

}  // namespace ortolan
