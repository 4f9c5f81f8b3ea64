#pragma once

#include <map>

#include "base/recycler.h"
#include "runtime/segment.h"

namespace ortolan {

/// Everything that changes during a run. One caller uses it at a time, and it keeps its bindings for the next.
class Context {
 public:
  explicit Context(const Plan& plan) : plan_(plan), live_(plan.graph().values().size()) {}

  /// The lists are in the graph's order. An output is written to its destination, if it has one that fits and a step
  /// computes it; otherwise it may share memory with anything.
  std::vector<Tensor> run(std::span<const Tensor* const> inputs, std::span<const Tensor* const> destinations,
                          Threads threads, const StepObserver& observer);

 private:
  Segment& segment_at(size_t begin);
  void provide_memory(const Segment& segment);
  void release_spare_memory(size_t needed_bytes);
  Tensor new_tensor(DataType type, const Shape& shape);
  void run_unplanned(const Node& node, Threads threads, const StepObserver& observer);
  void release_if_done(const Value* value, size_t next_node);
  std::vector<Tensor> take_outputs();

  const Plan& plan_;
  LiveTensors live_;
  std::map<size_t, std::vector<std::unique_ptr<Segment>>> bindings_;  // By first node; the latest used is first.
  Recycler results_;
  Memory arena_;
  size_t arena_bytes_ = 0;
  int small_runs_ = 0;  // In a row, that left most of the arena unused.
};

}  // namespace ortolan
