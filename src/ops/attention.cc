#include "ops/attention.h"

#include "ops/matmul.h"
#include "ops/product.h"

namespace ortolan {
namespace {

enum : size_t { kQueries, kKeys, kValues, kMask };

Dims with_heads_repeated(Dims shape, int64_t times) {
  if (times > 1) shape[1] = shape[1] * times;
  return shape;
}

Dims score_shape(const Inputs& node, int64_t sharing_heads) {
  const Dims products = matmul_shape(node.shape(kQueries), with_heads_repeated(node.shape(kKeys), sharing_heads));
  return node.has(kMask) ? broadcast_shapes(products, node.shape(kMask)) : products;
}

/// Splits the heads of a stack of matrices into groups of `size`. If `are_shared`, each group repeats a single one.
const View& in_groups(Binder& binder, const View& stack, int64_t size, bool are_shared) {
  if (size == 1) return stack;
  const Shape& shape = stack.shape;
  const Strides& strides = stack.strides;
  const int64_t heads = are_shared ? 1 : size;
  return binder.view(stack, {shape[0], shape[1] / heads, size, shape[2], shape[3]},
                     {strides[0], strides[1] * heads, are_shared ? 0 : strides[1], strides[2], strides[3]});
}

}  // namespace

OperatorPtr ScaledAttention::with_accuracy(Accuracy accuracy) const {
  const auto copy = std::make_shared<ScaledAttention>(*this);
  copy->setting_.accuracy = accuracy;
  return copy;
}

OperatorPtr ScaledAttention::with_output_order(Axes order) const {
  const auto copy = std::make_shared<ScaledAttention>(*this);
  copy->output_order_ = std::move(order);
  return copy;
}

OperatorPtr ScaledAttention::with_shared_heads(int64_t count) const {
  const auto copy = std::make_shared<ScaledAttention>(*this);
  copy->sharing_heads_ = count;
  return copy;
}

void ScaledAttention::infer_shapes(Inference& node) const {
  node.set_shape(
      matmul_shape(score_shape(node, sharing_heads_), with_heads_repeated(node.shape(kValues), sharing_heads_)));
}

void ScaledAttention::add_tasks(Binder& binder, const AttentionViews& views) const {
  Shape shape = views.out.shape;
  shape.back() = views.keys.shape.back();
  const View& scores = binder.temporary(DataType::Float32, shape);
  Tail tail;
  tail.then(program_of({Opcode::Scale, setting_.scale}), {});
  if (views.mask != nullptr) tail.then(program_of({Opcode::Add}, 2), {views.mask});
  add_matrix_task(binder, scores, views.queries, views.keys, setting_.accuracy, std::move(tail));
  const RowTask::Kind kind = setting_.zeroes_nan_rows ? RowTask::Kind::SoftmaxOrZeros : RowTask::Kind::Softmax;
  binder.add_task(RowTask{kind, &scores, {&scores}, {shape.size() - 1}});
  add_matrix_task(binder, views.out, scores, views.values, setting_.accuracy);
}

void ScaledAttention::bind(Binder& binder) const {
  const Inference& node = binder.node();
  const Shape shape = binder.output_shape();
  const int64_t rows = shape[shape.size() - 2];
  const int64_t depth = node.shape(kQueries).back().number();
  const int64_t length = score_shape(node, sharing_heads_).back().number();
  const int64_t width = shape.back();

  const auto for_all_heads = [&](const View& view, int64_t height, int64_t columns,
                                 bool is_shared = false) -> const View& {
    Shape stack = shape;
    stack[stack.size() - 2] = height;
    stack.back() = columns;
    if (is_shared) stack[1] /= sharing_heads_;
    return in_groups(binder, binder.broadcast(view, stack), sharing_heads_, is_shared);
  };
  const View* mask = node.has(kMask) ? &binder.input(kMask) : nullptr;
  if (mask != nullptr && mask->rank() > 0 && mask->strides.back() != 0)
    mask = &binder.conform(*mask, Layout::contiguous_rows(mask->rank()));

  Layout out_layout = Layout::contiguous_rows(shape.size());
  if (output_order_.size() == shape.size() && output_order_.back() == shape.size() - 1)
    out_layout.order = output_order_;

  const AttentionViews views{
      for_all_heads(binder.input(kQueries, Layout::contiguous_rows(node.rank(kQueries))), rows, depth),
      for_all_heads(binder.input(kKeys), depth, length, true),
      for_all_heads(binder.input(kValues), length, width, true),
      mask == nullptr ? nullptr : &for_all_heads(*mask, rows, length),
      in_groups(binder, binder.output(0, out_layout), sharing_heads_, false)};
  const double flops = 2.0 * static_cast<double>(element_count(shape, 0, shape.size() - 1)) *
                       static_cast<double>(length * (depth + width));
  if (binder.is_on_device()) {
    const AttentionTask task{views, setting_};
    return binder.has_kernel_for(task) ? binder.add_task(task, {"", flops}) : add_tasks(binder, views);
  }
  binder.add_step([this, views](Threads threads) { attend(threads, views, setting_); }, {"", flops});
}

}  // namespace ortolan
