#include "ops/normalization.h"

#include "ops/compose.h"
#include "ops/operators.h"
#include "ops/product.h"

namespace ortolan {
namespace {

/// Input 0 and output 0 as matrices of contiguous rows. A single axis stays where it lies if it is the innermost.
class Rows {
 public:
  Rows(Binder& binder, RowAxes axes) : order_(row_major_order(binder.node().rank(0))) {
    const bool is_single_axis = axes.last == axes.first + 1;
    if (is_single_axis) {
      order_ = memory_order(binder.input(0));
      order_.erase(std::ranges::find(order_, axes.first) - order_.begin());
      order_.push_back(axes.first);
    }
    const Layout layout{order_, is_single_axis ? Layout::Packing::Rows : Layout::Packing::Dense};
    x_ = &binder.input(0, layout);
    out_ = &binder.output(0, layout);
    length_ = element_count(x_->shape, axes.first, axes.last);
    const auto stride_of = [&](const View& view) {
      return is_single_axis ? row_stride(view.shape, view.strides, order_).value_or(0) : length_;
    };
    x_stride_ = stride_of(*x_);
    out_stride_ = stride_of(*out_);
  }

  const Axes& order() const { return order_; }
  const View& out() const { return *out_; }

  void for_each_run(Threads threads,
                    FunctionRef<void(int64_t first_row, const Operand& x, const Block& out)> compute) const {
    const int64_t count = length_ == 0 ? 0 : element_count(x_->shape) / length_;
    threads.for_ranges(count, static_cast<double>(40 + length_), [&](int64_t first, int64_t last) {
      compute(first, {x_->as<float>() + first * x_stride_, x_stride_, 1},
              {out_->as<float>() + first * out_stride_, out_stride_, last - first, length_});
    });
  }

 private:
  Axes order_;
  const View* x_;
  const View* out_;
  int64_t length_;
  int64_t x_stride_;
  int64_t out_stride_;
};

void add_row_task(Binder& binder, RowTask::Kind kind, RowAxes axes, Views inputs, float epsilon = 0) {
  const Axes all = row_major_order(inputs[0]->rank());
  const View& out = binder.output(0, {memory_order(*inputs[0]), Layout::Packing::Any});
  binder.add_task(RowTask{kind, &out, std::move(inputs), {all.begin() + axes.first, all.begin() + axes.last}, epsilon});
}

float* floats_of(const View* optional, int64_t offset = 0) {
  return optional == nullptr ? nullptr : optional->as<float>() + offset;
}

// The compositions below serve float64.

/// `compute` along the axis of a Softmax of any version.
Expr along_softmax_axis(Builder& node, FunctionRef<Expr(const Expr& x, int64_t axis)> compute) {
  const Expr x = node.input(0);
  if (node.attributes().opset() >= 13) return compute(x, node.attributes().integer("axis", -1));
  return reshape(compute(op("Flatten", {x}, node.attributes().only({"axis"})), 1), {shape_of(x)});
}

void plain_softmax(Builder& node, bool gives_logarithms) {
  node.set_output(along_softmax_axis(node, [&](const Expr& x, int64_t axis) {
    const Expr shifted = x - op("ReduceMax", {x, Ints{axis}});
    const Expr powers = op("Exp", {shifted});
    const Expr total = op("ReduceSum", {powers, Ints{axis}});
    return gives_logarithms ? shifted - op("Log", {total}) : powers / total;
  }));
}

void hardmax(Builder& node) {
  node.set_output(along_softmax_axis(node, [](const Expr& x, int64_t axis) {
    const Expr places = along_axis(iota(size_along(x, axis)), x, axis);
    return cast(op("Equal", {places, op("ArgMax", {x}, {{"axis", axis}})}), x.type());
  }));
}

void plain_layer_normalization(Builder& node, bool subtracts_mean) {
  const Expr x = node.input(0);
  const Expr axes = axes_from(x, node.attributes().integer("axis", -1));
  const Expr mean = op("ReduceMean", {x, axes});
  const Expr centred = subtracts_mean ? x - mean : x;
  const Expr inverse_deviation =
      1 / op("Sqrt", {op("ReduceMean", {centred * centred, axes}) + node.attributes().real("epsilon", 1e-5f)});
  const Expr scaled = cast(centred * inverse_deviation, node.input(1).type()) * node.input(1);
  node.set_outputs(
      {plus(scaled, node.input(2)), cast(mean, DataType::Float32), cast(inverse_deviation, DataType::Float32)});
}

}  // namespace

RowAxes Softmax::row_axes(size_t rank) const {
  const size_t axis = resolve_axis(axis_, rank);
  return {axis, takes_later_axes_ ? rank : axis + 1};
}

void Softmax::infer_types(Inference& node) const {
  node.require_type(0, Float32Only::contains);
  node.set_type(node.type(0));
}

void Softmax::infer_shapes(Inference& node) const {
  row_axes(node.rank(0));
  node.set_shape(node.shape(0));
}

void Softmax::bind(Binder& binder) const {
  if (binder.is_on_device()) {
    const RowTask::Kind kind = gives_logarithms_ ? RowTask::Kind::LogSoftmax : RowTask::Kind::Softmax;
    return add_row_task(binder, kind, row_axes(binder.node().rank(0)), {&binder.input(0)});
  }
  binder.add_step([this, rows = Rows(binder, row_axes(binder.node().rank(0)))](Threads threads) {
    rows.for_each_run(threads, [&](int64_t, const Operand& x, const Block& out) {
      kernels().softmax({x, 1, {}, false, nullptr, out, gives_logarithms_});
    });
  });
}

void LayerNormalization::infer_types(Inference& node) const {
  for (size_t index = 0; index < node.count(); ++index) node.require_type(index, Float32Only::contains);
  Operator::infer_types(node);
}

void LayerNormalization::infer_shapes(Inference& node) const {
  Dims shape = node.shape(0);
  for (const size_t index : {1, 2}) {
    require(!node.has(index) || may_broadcast_to(node.shape(index), shape),
            "the scale and the bias must broadcast to the input's shape");
  }
  node.set_shape(shape);
  const size_t first = resolve_axis(axis_, shape.size());
  require(node.output_count() == 1 || product(shape, first) != 0, "an empty row has no mean");
  std::fill(shape.begin() + first, shape.end(), 1);
  node.set_shape(shape, 1);
  node.set_shape(shape, 2);
}

void LayerNormalization::bind_on_device(Binder& binder, RowAxes axes) const {
  const auto input_or = [&](size_t index, float neutral) {
    return binder.node().has(index) ? &binder.input(index) : &binder.constant(Tensor({}, {neutral}));
  };
  const RowTask::Kind kind = subtracts_mean_ ? RowTask::Kind::LayerNormalization : RowTask::Kind::RmsNormalization;
  add_row_task(binder, kind, axes, {&binder.input(0), input_or(1, 1), input_or(2, 0)}, epsilon_);
}

void LayerNormalization::bind(Binder& binder) const {
  const Inference& node = binder.node();
  const size_t first = resolve_axis(axis_, node.rank(0));
  if (binder.is_on_device()) return bind_on_device(binder, {first, node.rank(0)});
  const Rows rows(binder, {first, node.rank(0)});
  const Shape row_shape(rows.out().shape.begin() + first, rows.out().shape.end());

  // The kernel applies a scale and a bias that are the same for every row; any other gets a step of its own.
  const auto fits_a_row = [&](size_t index) { return !node.has(index) || node.rank(index) <= row_shape.size(); };
  const bool kernel_applies_both = fits_a_row(1) && fits_a_row(2);
  const auto row_operand = [&](size_t index) -> const View* {
    if (!node.has(index) || !kernel_applies_both) return nullptr;
    return &binder.conform(binder.broadcast(binder.input(index), row_shape), Layout::dense(row_shape.size()));
  };
  const auto statistic = [&](size_t index) {
    return index < node.output_count() ? &binder.output(index, {rows.order(), Layout::Packing::Dense}) : nullptr;
  };

  binder.add_step([this, rows, scale = row_operand(1), bias = row_operand(2), means = statistic(1),
                   inverse_deviations = statistic(2)](Threads threads) {
    rows.for_each_run(threads, [&](int64_t row, const Operand& x, const Block& out) {
      kernels().normalize({x, epsilon_, floats_of(scale), floats_of(bias), floats_of(means, row),
                           floats_of(inverse_deviations, row), out, subtracts_mean_});
    });
  });
  if (kernel_applies_both) return;
  if (node.has(1)) add_program_step(binder, program_of({Opcode::Mul}, 2), rows.out(), {&rows.out(), &binder.input(1)});
  if (node.has(2)) add_program_step(binder, program_of({Opcode::Add}, 2), rows.out(), {&rows.out(), &binder.input(2)});
}

void add_normalization(Registry& registry) {
  for (const bool logarithms : {false, true}) {
    registry.add<Softmax>(logarithms ? "LogSoftmax" : "Softmax", 1, 1, logarithms).otherwise([=](Builder& node) {
      plain_softmax(node, logarithms);
    });
  }
  registry.compose("Hardmax", 1, 1, hardmax);
  registry.add<LayerNormalization>("LayerNormalization", {2, 3}, {1, 3}, true)
      .has_float32_outputs(1, 3)
      .otherwise([](Builder& node) { plain_layer_normalization(node, true); });
  registry.add<LayerNormalization>("RMSNormalization", 2, 1, false).otherwise([](Builder& node) {
    plain_layer_normalization(node, false);
  });
}

}  // namespace ortolan
