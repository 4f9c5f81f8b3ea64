#include <cmath>

#include "base/integers.h"
#include "kernels/destination.h"
#include "ops/cast.h"
#include "ops/columns.h"
#include "ops/compose.h"
#include "ops/elementwise.h"
#include "ops/operators.h"
#include "ops/window_attributes.h"

namespace ortolan {
namespace {

/// The taps of output `position` along `axis` that lie in [low, high), as a range of tap numbers.
Interval taps_within(const Window& window, size_t axis, int64_t position, int64_t low, int64_t high) {
  const int64_t start = position * window.strides[axis] - window.pads[axis];
  const int64_t first = std::max<int64_t>(ceil_div(low - start, window.dilations[axis]), 0);
  return {first, std::max(first, std::min(ceil_div(high - start, window.dilations[axis]), window.kernel[axis]))};
}

template <class T>
void largest_bytes(const TapsOf<uint8_t>& taps, uint8_t* out, int64_t stride, int64_t pixels, int64_t channels) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    T* __restrict largest = reinterpret_cast<T*>(out + pixel * stride);
    std::fill_n(largest, channels, std::numeric_limits<T>::lowest());
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const auto* x = reinterpret_cast<const T*>(taps.pixels[tap * taps.stride + pixel]);
      for (int64_t channel = 0; channel < channels; ++channel)
        largest[channel] = std::max(largest[channel], x[channel]);
    }
  }
}

class Pool : public Operator {
 public:
  explicit Pool(const Attributes& attributes) : window_(attributes), kernel_(to_dims(window_.kernel_shape())) {
    if (kernel_.empty()) fail(ErrorKind::InvalidModel, "attribute 'kernel_shape' is missing");
  }

  Cost cost() const override { return Cost::Quadratic; }

  bool runs_on_devices(const Inputs& inputs, size_t output_count) const override {
    return inputs.type(0) == DataType::Float32 && output_count == 1 && kernel_.size() <= 3;
  }

  void infer_shapes(Inference& node) const override {
    window_.check(node.shape(0), kernel_);
    const Dims shape = window_.output_shape(node.shape(0), kernel_, node.shape(0)[1]);
    for (size_t output = 0; output < node.output_count(); ++output) node.set_shape(shape, output);
  }

 protected:
  Window window(const Inputs& inputs) const { return window_.window(inputs.shape(0), kernel_); }
  WindowAxis padded_axis(const Inputs& inputs, size_t axis) const {
    return window_.padded_axis(axis, kernel_, inputs.shape(0));
  }

  /// For float32. Returns the output.
  const View& bind_vector_kernel(Binder& binder, Reduction reduction, float padding) const {
    const size_t rank = binder.node().rank(0);
    const View& x = binder.input(0, channels_last(rank, Layout::Packing::Innermost));
    const View& out = binder.output(0, channels_last(rank, Layout::Packing::Rows));
    const Window geometry = window(binder.node()).without_idle_taps(x);
    if (binder.is_on_device()) {
      binder.add_task(PoolTask{reduction, &out, &x, geometry});
      return out;
    }
    const auto compute = [=](Threads threads, const View& image, const Window& part, const Block& pixels, int64_t) {
      for_each_pixel_run(threads, part, image, padding, pixels.rows,
                         [&](const Taps& taps, int64_t pixel, int64_t count) {
                           kernels().pool(reduction, taps, Destination(pixels).block(pixel, count, 0, pixels.columns));
                         });
    };
    const double cycles = static_cast<double>(element_count(out.shape)) * static_cast<double>(geometry.tap_count()) /
                          static_cast<double>(kernels().lanes);
    binder.add_layer({&x, &out, geometry, 1, cycles, compute}, {});
    return out;
  }

  template <class T>
  void bind_largest_bytes(Binder& binder) const {
    const size_t rank = binder.node().rank(0);
    const View& x = binder.input(0, channels_last(rank, Layout::Packing::Innermost));
    const View& out = binder.output(0, channels_last(rank, Layout::Packing::Rows));
    const int64_t stride = row_stride(out.shape, out.strides, order_with_innermost(rank, 1)).value_or(0);
    binder.add_step([=, &x, &out, window = window(binder.node()).without_idle_taps(x)](Threads threads) {
      const int64_t channels = out.shape[1];
      for_each_pixel_run(threads, window, x, static_cast<uint8_t>(std::numeric_limits<T>::lowest()),
                         element_count(out.shape) / channels,
                         [&](const TapsOf<uint8_t>& taps, int64_t pixel, int64_t count) {
                           largest_bytes<T>(taps, out.as<uint8_t>() + pixel * stride, stride, count, channels);
                         });
    });
  }

 private:
  WindowAttributes window_;
  Dims kernel_;
};

class MaxPool final : public Pool {
 public:
  explicit MaxPool(const Attributes& attributes)
      : Pool(attributes), indices_are_column_major_(attributes.flag("storage_order")) {}

  void infer_types(Inference& node) const override {
    node.require_type(0, Types::contains);
    node.set_type(node.type(0));
    node.set_type(DataType::Int64, 1);
  }

  void bind(Binder& binder) const override {
    const Inference& node = binder.node();
    if (node.type(0) == DataType::Float32 && node.output_count() == 1) {
      bind_vector_kernel(binder, Reduction::Max, -std::numeric_limits<float>::infinity());
      return;
    }
    if (size_of(node.type(0)) == 1 && node.output_count() == 1) {
      node.type(0) == DataType::Int8 ? bind_largest_bytes<int8_t>(binder) : bind_largest_bytes<uint8_t>(binder);
      return;
    }
    const View* indices = node.output_count() == 2 ? &binder.dense_output(1) : nullptr;
    binder.add_step([this, &x = binder.dense_input(0), &out = binder.dense_output(), indices,
                     window = window(node)](Threads threads) {
      threads.for_ranges(element_count(out.shape), 8.0 * static_cast<double>(window.tap_count()),
                         [&](int64_t first, int64_t last) {
                           Types::visit(x.type, [&]<class T>() {
                             for (int64_t at = first; at < last; ++at) {
                               const int64_t best = find_largest<T>(x, window, at);
                               out.as<T>()[at] = best < 0 ? std::numeric_limits<T>::lowest() : x.as<T>()[best];
                               if (indices != nullptr)
                                 indices->as<int64_t>()[at] = best < 0 ? best : reported_index(x, best);
                             }
                           });
                         });
    });
  }

 private:
  using Types = Floats::With<int8_t, uint8_t>;

  /// Where in `x` the largest element of output element `at` is; -1 if its window is all padding.
  template <class T>
  static int64_t find_largest(const View& x, const Window& window, int64_t at) {
    Shape taps(window.rank());
    Strides steps(window.rank());
    int64_t corner = 0;
    for (size_t axis = window.rank(); axis-- > 0; at /= window.output[axis]) {
      const int64_t position = at % window.output[axis];
      const auto [first, last] = taps_within(window, axis, position, 0, x.shape[axis + 2]);
      taps[axis] = last - first;
      steps[axis] = window.dilations[axis] * x.strides[axis + 2];
      corner += (position * window.strides[axis] - window.pads[axis]) * x.strides[axis + 2] + first * steps[axis];
    }
    corner += at * element_count(x.shape, 2);

    const T* values = x.as<T>();
    int64_t best = -1;
    for (int64_t tap = 0; tap < element_count(taps); ++tap) {
      const int64_t next = corner + offset_of(tap, taps, steps, taps.size());
      if (best < 0 || values[next] > values[best] || std::isnan(values[next])) best = next;
    }
    return best;
  }

  int64_t reported_index(const View& x, int64_t index) const {
    if (!indices_are_column_major_) return index;
    Axes order = row_major_order(x.rank());
    std::reverse(order.begin() + 2, order.end());
    return offset_of(index, x.shape, dense_strides(x.shape, order), x.rank());
  }

  bool indices_are_column_major_;
};

class SumPool : public Pool {
 public:
  using Pool::Pool;

  void infer_types(Inference& node) const override {
    node.require_type(0, Floats::contains);
    node.set_type(node.type(0));
  }

  void bind(Binder& binder) const override { bind_sums(binder); }

 protected:
  const View& bind_sums(Binder& binder) const {
    if (binder.node().type(0) == DataType::Float32) return bind_vector_kernel(binder, Reduction::Sum, 0);
    const Window geometry = window(binder.node());
    const View& padded = bind_zero_padded(binder, binder.input(0), geometry);
    const View& sums = binder.dense_output();
    fill_with_zeros(binder, sums);
    for (int64_t tap = 0; tap < geometry.tap_count(); ++tap)
      add_accumulation_step(binder, sums, view_of_tap(binder, padded, geometry, tap));
    return sums;
  }
};

class AveragePool final : public SumPool {
 public:
  explicit AveragePool(const Attributes& attributes)
      : SumPool(attributes), counts_padding_(attributes.flag("count_include_pad")) {}

  void bind(Binder& binder) const override {
    if (binder.is_on_device()) return bind_on_device(binder);
    const View& sums = bind_sums(binder);
    const Views operands{&sums, &cast(binder, binder.constant(divisors(binder.node())), sums.type)};
    if (sums.type == DataType::Float32) return add_program_step(binder, program_of({Opcode::Div}, 2), sums, operands);
    add_map_step(binder, map_kernel<std::divides<>, double, double, double>, {}, sums, operands);
  }

 private:
  /// The output may be of narrow floats, which the sums would overflow.
  void bind_on_device(Binder& binder) const {
    const View& x = binder.input(0);
    const Layout pixels = channels_last(x.rank(), Layout::Packing::Any);
    const View& sums = binder.temporary(DataType::Float32, binder.output_shape(), pixels.order);
    binder.add_task(PoolTask{Reduction::Sum, &sums, &x, window(binder.node()).without_idle_taps(x)});
    add_program_step(binder, program_of({Opcode::Div}, 2), binder.output(0, pixels),
                     {&sums, &binder.constant(divisors(binder.node()))});
  }

  /// How many taps each output pixel has. Declared padding may count, but never the overhang of ceil_mode.
  Tensor divisors(const Inputs& inputs) const {
    const Window geometry = window(inputs);
    std::vector<float> counts{1};
    for (size_t axis = 0; axis < geometry.rank(); ++axis) {
      const int64_t low = counts_padding_ ? -geometry.pads[axis] : 0;
      const Dim high = inputs.shape(0)[axis + 2] + (counts_padding_ ? padded_axis(inputs, axis).pad_after : 0);
      std::vector<float> longer;
      for (const float count : counts) {
        for (int64_t position = 0; position < geometry.output[axis]; ++position) {
          const auto [first, last] = taps_within(geometry, axis, position, low, high.number());
          longer.push_back(count * static_cast<float>(last - first));
        }
      }
      counts = std::move(longer);
    }
    return {geometry.output, counts};
  }

  bool counts_padding_;
};

double norm_order(const Attributes& attributes) {
  return attributes.opset() < 2 ? attributes.real("p", 2) : static_cast<double>(attributes.integer("p", 2));
}

Expr lp_norm(Builder& node, FunctionRef<Expr(const Expr&)> sum) {
  const double p = norm_order(node.attributes());
  const Expr sums = sum(op("Pow", {op("Abs", {node.input(0)}), p}));
  return p == 2 ? op("Sqrt", {sums}) : op("Pow", {sums, 1 / p});
}

void lp_pool(Builder& node) {
  node.set_output(
      lp_norm(node, [&](const Expr& x) { return node.add(std::make_shared<SumPool>(node.attributes()), {x})[0]; }));
}

void global_lp_pool(Builder& node) {
  node.set_output(lp_norm(node, [](const Expr& x) {
    return op("GlobalAveragePool", {x}) * cast(op("ReduceProd", {shape_of(x, 2)}), x.type());
  }));
}

void max_unpool(Builder& node) {
  const Expr x = node.input(0);
  const WindowAttributes window(node.attributes());
  const Dims kernel = to_dims(window.kernel_shape());
  Sizes sizes{shape_of(x, 0, 2)};
  for (size_t index = 0; index < kernel.size(); ++index) {
    const WindowAxis axis = window.axis(index, kernel);
    sizes.emplace_back((size_along(x, static_cast<int64_t>(index) + 2) - 1) * axis.stride +
                       (axis.kernel - axis.pad_before - axis.pad_after).number());
  }
  const Expr shape = list_of(node, sizes);
  const Expr zeros = reshape(filled(shape, x.type(), 0), {-1});
  const Expr y = reshape(op("ScatterElements", {zeros, reshape(node.input(1), {-1}), reshape(x, {-1})}), {shape});
  node.set_output(node.input(2) ? op("Pad", {y, concat({shape * 0, node.input(2) - shape}, 0)}) : y);
}

}  // namespace

void add_pooling(Registry& registry) {
  registry.add<MaxPool>("MaxPool", 1, {1, 2});
  registry.add<AveragePool>("AveragePool", 1);
  registry.compose("LpPool", 1, 1, lp_pool);
  registry.compose("GlobalLpPool", 1, 1, global_lp_pool);
  registry.compose("MaxUnpool", {2, 3}, 1, max_unpool);
}

}  // namespace ortolan
