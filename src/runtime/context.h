#pragma once

#include <map>

#include "runtime/segment.h"

namespace ortolan {

/// Everything that changes during a run. One caller uses it at a time, and it keeps its bindings for the next.
class Context {
 public:
  explicit Context(const Plan& plan) : plan_(plan), live_(plan.graph().values().size()) {}

  /// Both lists are in the graph's order. An output may share memory with anything.
  std::vector<Tensor> run(std::span<const Tensor* const> inputs, Threads threads, const StepObserver& observer);

 private:
  Segment& segment_at(size_t begin);
  void run_unplanned(const Node& node, Threads threads, const StepObserver& observer);
  void release_if_done(const Value* value, size_t next_node);
  std::vector<Tensor> take_outputs();

  const Plan& plan_;
  LiveTensors live_;
  std::map<size_t, std::vector<std::unique_ptr<Segment>>> bindings_;  // By first node; the latest used is first.
  Memory arena_;
  size_t arena_bytes_ = 0;
};

}  // namespace ortolan
