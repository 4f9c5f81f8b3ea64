// How an operator turns into steps, once its shapes are known.
//
// The operator asks for its inputs and outputs in the layouts that it can handle, and the binder copies only where an
// input does not fit. The views that it hands out live as long as the steps, but their `data` is set later and may
// change between runs: a step keeps references to them, and reads `data` when it runs.
#pragma once

#include <functional>

#include "base/threads.h"
#include "base/view.h"
#include "graph/operator.h"
#include "graph/tasks.h"
#include "kernels/bands.h"

namespace ortolan {

/// The strides that a step can work with.
struct Layout {
  enum class Packing {
    Any,        // `order` is only a preference.
    Innermost,  // The last axis of `order` is contiguous.
    Rows,       // Also, the other axes form evenly spaced rows.
    Dense,
  };

  static Layout dense(size_t rank) { return {row_major_order(rank), Packing::Dense}; }
  static Layout contiguous_rows(size_t rank) { return {row_major_order(rank), Packing::Innermost}; }

  bool admits(const Shape& shape, const Strides& strides) const;

  Axes order;
  Packing packing;
};

using Step = std::function<void(Threads)>;

/// What the profile says of a step.
struct StepNote {
  const char* method = "";
  double flops = 0;
};

class Binder {
 public:
  /// What is known of the inputs now, as the shape rule saw it, and the output shapes that it gave.
  const Inference& node() const { return *node_; }
  Shape output_shape(size_t index = 0) const { return to_shape(*node().output(index).shape); }

  /// An input as it lies.
  virtual const View& input(size_t index) = 0;
  const View& input(size_t index, const Layout& layout) { return conform(input(index), layout); }
  const View& dense_input(size_t index) { return input(index, Layout::dense(node().rank(index))); }

  virtual const View& output(size_t index, const Layout& layout) = 0;
  const View& dense_output(size_t index = 0) {
    return output(index, Layout::dense(node().output(index).shape->size()));
  }

  /// Makes an output another name for `view`, with nothing to compute.
  virtual void set_output(size_t index, const View& view) = 0;

  /// Dense memory that lasts while this node runs.
  virtual const View& temporary(DataType type, const Shape& shape, const Axes& order) = 0;
  const View& temporary(DataType type, const Shape& shape) {
    return temporary(type, shape, row_major_order(shape.size()));
  }

  /// A tensor of the operator's own, which the binder keeps alive.
  virtual const View& constant(const Tensor& tensor) = 0;

  /// Other elements of the memory behind `base`, starting `offset` elements after it.
  virtual const View& view(const View& base, Shape shape, Strides strides, int64_t offset = 0) = 0;

  const View& broadcast(const View& base, const Shape& shape);
  const View& transpose(const View& base, const Axes& order);
  const View& slice(const View& base, size_t axis, int64_t start, int64_t count, int64_t step = 1);

  /// These two copy if they must.
  const View& reshape(const View& base, const Shape& shape);
  const View& conform(const View& base, const Layout& layout);

  /// Adds a step that copies, broadcasting `from`, unless the two are the same elements already.
  void copy(const View& to, const View& from);

  virtual void add_step(Step step, StepNote note = {}) = 0;

  /// Adds a step that may be run band by band with its neighbours.
  virtual void add_layer(WindowLayer layer, StepNote note);

  /// If so, the views are of a device's memory, and the work is added as tasks, never as steps. A view may then hold
  /// a float32 value as narrow floats, if the model computes it in those.
  virtual bool is_on_device() const { return false; }
  virtual bool has_kernel_for(const Task& /*task*/) const { return false; }
  virtual void add_task(Task&& task, StepNote note = {});

 protected:
  ~Binder() = default;

  /// Has `op` bind one node, or gives it empty outputs if there is nothing to compute.
  void bind_node(const Operator& op, const Inference& node);

  virtual bool start_together(const View& a, const View& b) const = 0;

 private:
  const Inference* node_ = nullptr;
};

}  // namespace ortolan
