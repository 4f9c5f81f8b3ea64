#include "graph/binder.h"

#include "kernels/copy.h"

namespace ortolan {

bool Layout::admits(const Shape& shape, const Strides& strides) const {
  if (packing == Packing::Any || order.empty()) return true;
  if (packing == Packing::Dense) return is_dense(shape, strides, order);
  const bool is_contiguous = shape[order.back()] <= 1 || strides[order.back()] == 1;
  return is_contiguous && (packing == Packing::Innermost || row_stride(shape, strides, order));
}

const View& Binder::broadcast(const View& base, const Shape& shape) {
  return view(base, shape, broadcast_strides(base, shape));
}

const View& Binder::transpose(const View& base, const Axes& order) {
  return view(base, permute(base.shape, order), permute(base.strides, order));
}

const View& Binder::slice(const View& base, size_t axis, int64_t start, int64_t count, int64_t step) {
  Shape shape = base.shape;
  Strides strides = base.strides;
  shape[axis] = count;
  if (count > 1) strides[axis] *= step;
  return view(base, std::move(shape), std::move(strides), count > 0 ? start * base.strides[axis] : 0);
}

const View& Binder::reshape(const View& base, const Shape& shape) {
  if (std::optional<Strides> strides = reshape_strides(base, shape)) return view(base, shape, std::move(*strides));
  return view(conform(base, Layout::dense(base.rank())), shape, dense_strides(shape));
}

const View& Binder::conform(const View& base, const Layout& layout) {
  if (layout.admits(base.shape, base.strides)) return base;
  const View& arranged = temporary(base.type, base.shape, layout.order);
  copy(arranged, base);
  return arranged;
}

void Binder::add_layer(WindowLayer layer, StepNote note) {
  add_step([layer = std::move(layer)](Threads threads) { layer.run_whole(threads); }, note);
}

void Binder::add_task(Task&& /*task*/, StepNote /*note*/) {
  fail(ErrorKind::Unsupported, "there is no device to run it on");
}

void Binder::copy(const View& to, const View& from) {
  if (element_count(to.shape) == 0 || (start_together(to, from) && to.strides == from.strides)) return;
  if (is_on_device()) return add_task(PrimitiveTask{PrimitiveTask::Kind::Cast, &to, {&from}}, {"copy"});
  add_step(Copy(to, from), {"copy"});
}

void Binder::bind_node(const Operator& op, const Inference& node) {
  node_ = &node;
  bool has_work = false;
  for (size_t index = 0; index < node.output_count(); ++index) {
    has_work |= checked_byte_count(node.output(index).type, output_shape(index)) > 0;
  }
  if (has_work) return op.bind(*this);
  for (size_t index = 0; index < node.output_count(); ++index) dense_output(index);
}

}  // namespace ortolan
