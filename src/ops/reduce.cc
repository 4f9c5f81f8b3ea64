#include "ops/reduce.h"

#include <cmath>

#include "base/integers.h"
#include "base/scalars.h"
#include "kernels/kernels.h"
#include "ops/compose.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

using Kind = Reduce::Kind;

/// A dense tensor seen as [outer, reduced, inner].
struct Extents {
  int64_t outer = 1;
  int64_t reduced = 1;
  int64_t inner = 1;
};

/// Absent unless the reduced axes are neighbours in `order`.
std::optional<Extents> extents_in(const Shape& shape, const Axes& order, const Axes& reduced) {
  Extents extents;
  for (const size_t axis : order) {
    if (shape[axis] == 1) continue;
    if (std::ranges::count(reduced, axis) == 0) {
      (extents.reduced == 1 ? extents.outer : extents.inner) *= shape[axis];
    } else if (extents.inner == 1) {
      extents.reduced *= shape[axis];
    } else {
      return std::nullopt;
    }
  }
  return extents;
}

Reduction reduction_of(Kind kind) {
  if (kind == Kind::Max) return Reduction::Max;
  if (kind == Kind::Min) return Reduction::Min;
  return kind == Kind::Sum || kind == Kind::Mean ? Reduction::Sum : Reduction::SumOfSquares;
}

void reduce_floats(Threads threads, Kind kind, const float* x, Extents extents, float* out) {
  const auto finish = [&](float* results, int64_t count) {
    const Operand totals{results, 0, 1};
    const auto divisor = static_cast<float>(extents.reduced);
    if (kind == Kind::Mean) kernels().elementwise({Opcode::Div}, totals, {&divisor, 0, 0}, {results, 0, 1, count});
    if (kind == Kind::L2) kernels().elementwise({Opcode::Sqrt}, totals, totals, {results, 0, 1, count});
  };
  const double cycles = 2 + static_cast<double>(extents.reduced) / 4;
  if (extents.inner == 1) {
    return threads.for_ranges(extents.outer, cycles, [&](int64_t first, int64_t last) {
      const Operand rows{x + first * extents.reduced, extents.reduced, 1};
      kernels().reduce_rows(reduction_of(kind), rows, last - first, extents.reduced, out + first);
      finish(out + first, last - first);
    });
  }
  constexpr int64_t kStrip = 64;
  const int64_t strips = ceil_div(extents.inner, kStrip);
  threads.for_ranges(extents.outer * strips, cycles * kStrip, [&](int64_t first, int64_t last) {
    for (int64_t task = first; task < last; ++task) {
      const int64_t column = task % strips * kStrip;
      const int64_t count = std::min(kStrip, extents.inner - column);
      const Operand strip{x + task / strips * extents.reduced * extents.inner + column, extents.inner, 1};
      float* results = out + task / strips * extents.inner + column;
      kernels().reduce_columns(reduction_of(kind), strip, extents.reduced, count, results);
      finish(results, count);
    }
  });
}

template <class T>
T extreme(bool is_max, const T* x, int64_t count, int64_t stride) {
  using Limits = std::numeric_limits<T>;
  T best = is_max ? Limits::lowest() : Limits::max();
  if constexpr (Limits::has_infinity) best = is_max ? -Limits::infinity() : Limits::infinity();
  for (int64_t i = 0; i < count; ++i) {
    const T value = x[i * stride];
    if ((is_max ? value > best : value < best) || std::isnan(value)) best = value;
  }
  return best;
}

template <class T>
T reduce_one(Kind kind, const T* x, int64_t count, int64_t stride) {
  if (kind == Kind::Max || kind == Kind::Min) return extreme(kind == Kind::Max, x, count, stride);
  if (kind == Kind::Product) {
    auto product = wrapping(T{1});
    for (int64_t i = 0; i < count; ++i) product *= wrapping(x[i * stride]);
    return static_cast<T>(product);
  }
  const auto total = [&]<class Total>(Total sum) {
    for (int64_t i = 0; i < count; ++i) {
      const auto value = static_cast<Total>(x[i * stride]);
      sum += reduction_of(kind) == Reduction::Sum ? value : value * value;
    }
    return sum;
  };
  if (kind == Kind::Mean) return convert<T>(total(0.0) / static_cast<double>(count));
  if (kind == Kind::L2) return convert<T>(std::sqrt(total(0.0)));
  return static_cast<T>(total(std::conditional_t<std::integral<T>, uint64_t, double>{0}));
}

void reduce(Threads threads, Kind kind, const View& x, Extents extents, const View& out) {
  if (x.type == DataType::Float32 && kind != Kind::Product)
    return reduce_floats(threads, kind, x.as<float>(), extents, out.as<float>());
  threads.for_ranges(
      extents.outer * extents.inner, static_cast<double>(extents.reduced + 4), [&](int64_t first, int64_t last) {
        NumbersAndBool::visit(x.type, [&]<class T>() {
          for (int64_t i = first; i < last; ++i) {
            const T* start = x.as<T>() + i / extents.inner * extents.reduced * extents.inner + i % extents.inner;
            out.as<T>()[i] = reduce_one(kind, start, extents.reduced, extents.inner);
          }
        });
      });
}

/// Another reduction over the node's own axes.
Expr over_own_axes(Builder& node, const std::string& type, const Expr& x, bool keeps_axes) {
  Attributes attributes = node.attributes();
  if (keeps_axes) attributes.set("keepdims", 1);
  return op(type, {x, node.input(1)}, attributes);
}

void reduce_l1(Builder& node) {
  node.set_output(over_own_axes(node, "ReduceSum", op("Abs", {node.input(0)}), false));
}

void reduce_log_sum(Builder& node) {
  node.set_output(
      cast(op("Log", {over_own_axes(node, "ReduceSum", as_real(node.input(0)), false)}), node.input(0).type()));
}

void reduce_log_sum_exp(Builder& node) {
  const Expr x = as_real(node.input(0));
  const Expr largest = over_own_axes(node, "ReduceMax", x, true);
  const Expr shift = where(op("IsInf", {largest}), 0, largest);
  const Expr logarithms = op("Log", {over_own_axes(node, "ReduceSum", op("Exp", {x - shift}), false)});
  node.set_output(cast(logarithms + reshape(shift, {shape_of(logarithms)}), node.input(0).type()));
}

}  // namespace

Reduce::Reduce(const Attributes& attributes, Kind kind, Over over)
    : kind_(kind),
      over_(over),
      keeps_axes_(attributes.flag("keepdims", true)),
      no_axes_means_all_(!attributes.flag("noop_with_empty_axes")) {}

std::optional<Axes> Reduce::axes(const Inputs& inputs) const {
  Axes all = row_major_order(inputs.rank(0));
  if (over_ == Over::SpatialAxes) {
    require(all.size() >= 2, "the input needs a batch axis and a channel axis");
    return Axes(all.begin() + 2, all.end());
  }
  const std::optional<Shape> listed = inputs.has(1) ? inputs.numbers(1) : Shape();
  if (!listed) return std::nullopt;
  if (listed->empty() && no_axes_means_all_) return all;
  Axes resolved = resolve_axes(*listed, all.size());
  std::ranges::sort(resolved);
  return resolved;
}

void Reduce::infer_types(Inference& node) const {
  node.require_type(0, kind_ == Kind::Max || kind_ == Kind::Min ? NumbersAndBool::contains : Numbers::contains);
  node.require_type(1, IndexTypes::contains);
  node.set_type(node.type(0));
}

void Reduce::infer_shapes(Inference& node) const {
  const std::optional<Axes> reduced = axes(node);
  if (!reduced) return;
  Dims shape;
  for (size_t axis = 0; axis < node.rank(0); ++axis) {
    const bool is_reduced = std::ranges::count(*reduced, axis) > 0;
    if (!is_reduced || keeps_axes_) shape.push_back(is_reduced ? 1 : node.shape(0)[axis]);
  }
  node.set_shape(std::move(shape));
}

std::optional<Dims> Reduce::infer_contents(const Inference& node) const {
  const std::optional<Dims> sizes = node.contents(0);
  if (kind_ != Kind::Product || !sizes || axes(node) != Axes{0}) return std::nullopt;
  return Dims{product(*sizes)};
}

bool Reduce::runs_on_devices(const Inputs& inputs, size_t /*output_count*/) const {
  return inputs.type(0) == DataType::Float32 && kind_ != Kind::Product;
}

void Reduce::bind_on_device(Binder& binder, const Axes& reduced) const {
  using Row = RowTask::Kind;
  constexpr std::array kRowKinds{Row::Sum, Row::Mean, Row::SumOfSquares, Row::L2, Row::Max, Row::Min};
  const View& x = binder.input(0);
  Shape shape = x.shape;
  for (const size_t axis : reduced) shape[axis] = 1;
  const View& out = binder.reshape(binder.dense_output(), shape);
  binder.add_task(RowTask{kRowKinds[static_cast<size_t>(kind_)], &out, {&x}, reduced});
}

void Reduce::bind(Binder& binder) const {
  const Axes reduced = axes(binder.node()).value_or(Axes());
  if (binder.is_on_device()) return bind_on_device(binder, reduced);
  const auto is_kept = [&](size_t axis) { return std::ranges::count(reduced, axis) == 0; };
  const View& given = binder.input(0);
  Axes order = memory_order(given);
  if (!extents_in(given.shape, order, reduced)) {
    order.resize(std::ranges::remove_if(order, std::not_fn(is_kept)).begin() - order.begin());
    for (const size_t axis : reduced) order.push_back(axis);
  }
  const Extents extents = extents_in(given.shape, order, reduced).value_or(Extents());

  Axes out_order;
  for (const size_t axis : order) {
    const auto reduced_before = static_cast<size_t>(std::ranges::lower_bound(reduced, axis) - reduced.begin());
    if (keeps_axes_ || is_kept(axis)) out_order.push_back(keeps_axes_ ? axis : axis - reduced_before);
  }
  const View& x = binder.conform(given, {order, Layout::Packing::Dense});
  const View& out = binder.output(0, {out_order, Layout::Packing::Dense});
  binder.add_step([kind = kind_, &x, extents, &out](Threads threads) { reduce(threads, kind, x, extents, out); });
}

void add_reductions(Registry& registry) {
  const auto add = [&](std::string name, Kind kind) {
    registry.add<Reduce>(std::move(name), {1, 2}, 1, kind, Reduce::Over::ListedAxes).formerly_attribute(1, "axes");
  };
  add("ReduceSum", Kind::Sum);
  add("ReduceMean", Kind::Mean);
  add("ReduceSumSquare", Kind::SumOfSquares);
  add("ReduceL2", Kind::L2);
  add("ReduceMax", Kind::Max);
  add("ReduceMin", Kind::Min);
  add("ReduceProd", Kind::Product);
  registry.compose("ReduceL1", {1, 2}, 1, reduce_l1).formerly_attribute(1, "axes");
  registry.compose("ReduceLogSum", {1, 2}, 1, reduce_log_sum).formerly_attribute(1, "axes");
  registry.compose("ReduceLogSumExp", {1, 2}, 1, reduce_log_sum_exp).formerly_attribute(1, "axes");
  registry.add<Reduce>("GlobalAveragePool", 1, 1, Kind::Mean, Reduce::Over::SpatialAxes);
  registry.add<Reduce>("GlobalMaxPool", 1, 1, Kind::Max, Reduce::Over::SpatialAxes);
}

}  // namespace ortolan
