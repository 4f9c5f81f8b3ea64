#include "ops/attention.h"

#include "kernels/attention.h"
#include "ops/matmul.h"

namespace ortolan {
namespace {

enum : size_t { kQueries, kKeys, kValues, kMask };

Dims score_shape(const Inputs& node) {
  const Dims products = matmul_shape(node.shape(kQueries), node.shape(kKeys));
  return node.has(kMask) ? broadcast_shapes(products, node.shape(kMask)) : products;
}

}  // namespace

OperatorPtr ScaledAttention::with_output_order(Axes order) const {
  const auto copy = std::make_shared<ScaledAttention>(*this);
  copy->output_order_ = std::move(order);
  return copy;
}

void ScaledAttention::infer_shapes(Inference& node) const {
  node.set_shape(matmul_shape(score_shape(node), node.shape(kValues)));
}

void ScaledAttention::bind(Binder& binder) const {
  const Inference& node = binder.node();
  const Shape shape = binder.output_shape();
  const int64_t rows = shape[shape.size() - 2];
  const int64_t depth = node.shape(kQueries).back().number();
  const int64_t length = score_shape(node).back().number();
  const int64_t width = shape.back();

  const auto contiguous_rows = [](size_t rank) { return Layout{row_major_order(rank), Layout::Packing::Innermost}; };
  const auto for_all_heads = [&](const View& view, int64_t height, int64_t columns) -> const View& {
    Shape stack = shape;
    stack[stack.size() - 2] = height;
    stack.back() = columns;
    return binder.broadcast(view, stack);
  };
  const View* mask = node.has(kMask) ? &binder.input(kMask) : nullptr;
  if (mask != nullptr && mask->rank() > 0 && mask->strides.back() != 0)
    mask = &binder.conform(*mask, contiguous_rows(mask->rank()));

  Layout out_layout = contiguous_rows(shape.size());
  if (output_order_.size() == shape.size() && output_order_.back() == shape.size() - 1)
    out_layout.order = output_order_;

  const AttentionViews views{
      for_all_heads(binder.input(kQueries, contiguous_rows(node.rank(kQueries))), rows, depth),
      for_all_heads(binder.input(kKeys), depth, length), for_all_heads(binder.input(kValues), length, width),
      mask == nullptr ? nullptr : &for_all_heads(*mask, rows, length), binder.output(0, out_layout)};
  const double flops = 2.0 * static_cast<double>(element_count(shape, 0, shape.size() - 1)) *
                       static_cast<double>(length * (depth + width));
  binder.add_step([this, views](Threads threads) { attend(threads, views, scale_, zeroes_nan_rows_); }, {"", flops});
}

}  // namespace ortolan
