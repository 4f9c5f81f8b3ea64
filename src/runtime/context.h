#pragma once

#include <map>

#include "base/recycler.h"
#include "runtime/device_context.h"

namespace ortolan {

/// Where a run's outputs are to go.
struct Destinations {
  std::span<const Tensor* const> tensors;  // In the graph's order; null for new memory.
  bool are_on_device = false;              // Of that new memory.
};

/// Everything that changes during a run. One caller uses it at a time, and it keeps its bindings for the next.
class Context {
 public:
  explicit Context(const Plan& plan);

  /// The inputs are in the graph's order. An output is written to its destination, if it has one that fits and a step
  /// computes it; otherwise it may share memory with anything.
  std::vector<Tensor> run(std::span<const Tensor* const> inputs, const Destinations& destinations, Threads threads,
                          const StepObserver& observer);

 private:
  void take_inputs(std::span<const Tensor* const> inputs, const Destinations& destinations);
  Segment& segment_at(size_t begin);
  void provide_memory(const Segment& segment);
  void release_spare_memory(size_t needed_bytes);
  Tensor new_tensor(DataType type, const Shape& shape);
  void run_unplanned(const Node& node, Threads threads, const StepObserver& observer);
  void release_if_done(const Value* value, size_t next_node);
  std::vector<Tensor> take_outputs();

  const Plan& plan_;
  std::optional<DeviceContext> device_;
  LiveTensors live_;
  std::map<size_t, std::vector<std::unique_ptr<Segment>>> bindings_;  // By first node; the latest used is first.
  Recycler results_;
  Arena arena_;
  int small_runs_ = 0;  // In a row, that left most of the arena unused.
};

}  // namespace ortolan
