#pragma once

#include "base/recycler.h"
#include "runtime/segment.h"

namespace ortolan {

/// The part of a Context that is on a device. Between segments, a live tensor is on either side. A small one is always
/// on the host, where shape rules can read it.
class DeviceContext {
 public:
  explicit DeviceContext(const Plan& plan) : plan_(plan), queue_(plan.accelerator()->new_queue()) {}

  DeviceQueue& queue() const { return *queue_; }

  /// Leaves the tensor on the host, if it is not there.
  void fetch(Tensor& tensor) const;

  /// Copies in, runs the steps, copies out and waits. A tensor in `live` that fits an output gets that.
  void run(Segment& segment, LiveTensors& live, bool keeps_outputs_on_device, const StepObserver& observer);

  void release_spare_memory() { results_.clear(); }

 private:
  void run_once(Segment& segment, LiveTensors& live, bool keeps_outputs_on_device, const StepObserver& observer);
  void provide_arena(Segment& segment, const LiveTensors& live);
  void launch_steps(Segment& segment, const StepObserver& observer) const;
  Tensor new_output(const Segment::Output& output, bool keeps_outputs_on_device);

  const Plan& plan_;
  std::unique_ptr<DeviceQueue> queue_;
  Arena arena_;
  Recycler results_;
};

}  // namespace ortolan
