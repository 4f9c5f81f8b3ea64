// A run of nodes, bound to particular shapes.
//
// Most models are one segment. Where a shape depends on a computed value, the segment ends, and the next is bound once
// that value is there.
#pragma once

#include <deque>

#include "graph/binder.h"
#include "runtime/arena_plan.h"
#include "runtime/plan.h"

namespace ortolan {

/// The tensors that pass between segments, by value id.
using LiveTensors = std::vector<Tensor>;

/// Is told how long each step took.
using StepObserver = std::function<void(const Node&, const StepNote&, DataType, const Shape&, double seconds)>;

struct Segment {
  /// A view whose data is `offset` bytes into a buffer.
  struct PlacedView : View {
    static constexpr size_t kConstant = SIZE_MAX;

    size_t buffer = kConstant;
    int64_t offset = 0;
  };

  struct Input {
    const Value* value;
    Shape shape;
    Strides strides;
    Tensor required_data;        // If its value went into a shape.
    const View* view = nullptr;  // Null if only its shape is read.
  };

  struct Output {
    const Value* value;
    Shape shape;
    const View* view = nullptr;  // For a device: where it is in the arena, unless it is `known`.
    Tensor known;
  };

  /// On a device, the inputs and outputs are in the arena too, so that no address changes from run to run.
  struct DeviceState {
    DeviceQueue* queue;
    Launch replay;
    int runs_in_arena = 0;
    bool waits_for_each_step = false;
  };

  /// A view of an input or an output, which lies elsewhere in every run.
  struct OuterView {
    PlacedView* view;
    size_t value_id;
  };

  /// The node behind some steps, for errors and profiles.
  struct Origin {
    const Node* node;
    const View* result;
    std::vector<int64_t> input_shapes;  // For each input that is given, its rank and then its sizes.
  };

  struct BoundStep {
    Step run;
    StepNote note;
    const Origin* origin;
    size_t time;  // As in the lifetimes of buffers.
  };

  /// Whether it was bound for tensors like these.
  bool fits(const LiveTensors& live) const;

  /// Points the views at their memory. `live` has tensors for its outputs, and `arena` has at least `arena_bytes`.
  void place(const LiveTensors& live, std::byte* arena);

  void run(Threads threads, const StepObserver& observer) const;

  size_t end = 0;  // The first node that it does not cover.
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<BoundStep> steps;
  std::deque<Origin> origins;
  std::deque<PlacedView> views;
  std::vector<OuterView> outer_views;
  std::vector<PlacedView*> arena_views;
  std::vector<std::shared_ptr<const void>> constants;
  std::vector<Lifetime> guarded_buffers;  // Only under the address sanitizer.
  size_t arena_bytes = 0;
  const Node* hungriest_node = nullptr;  // The one with the largest buffer, to name if memory runs out.
  std::byte* current_arena = nullptr;    // Where `arena_views` point.
  std::optional<DeviceState> device;
};

/// The memory that a context's segments work in, one after another.
struct Arena {
  /// Makes it large enough, giving up what it held first.
  void fit(const Segment& segment, Allocator allocate);

  Memory memory;
  size_t bytes = 0;
};

/// Binds as many nodes from `begin` on as can be, which is none if the first needs to see a large tensor's data.
std::unique_ptr<Segment> bind_segment(const Plan& plan, size_t begin, const LiveTensors& live, DeviceQueue* queue);

}  // namespace ortolan
