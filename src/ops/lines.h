#pragma once

#include "graph/binder.h"

namespace ortolan {

/// Input 0, dense in the order in which it lies, seen as [outer, length, inner] around one axis.
struct Lines {
  Lines(Binder& binder, size_t axis)
      : order(memory_order(binder.input(0))), x(&binder.input(0, {order, Layout::Packing::Dense})) {
    const auto place = static_cast<size_t>(std::ranges::find(order, axis) - order.begin());
    const Shape lying = permute(x->shape, order);
    outer = element_count(lying, 0, place);
    length = lying[place];
    inner = element_count(lying, place + 1);
  }

  /// An output that lies the same way.
  const View& output(Binder& binder, size_t index = 0) const {
    return binder.output(index, {order, Layout::Packing::Dense});
  }

  /// Where line number `line` starts, in a tensor whose lines have `line_length` elements.
  int64_t start(int64_t line, int64_t line_length) const { return line / inner * line_length * inner + line % inner; }

  Axes order;
  const View* x;
  int64_t outer;
  int64_t length;
  int64_t inner;
};

}  // namespace ortolan
