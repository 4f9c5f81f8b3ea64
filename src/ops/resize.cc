// Resize, in whatever order the tensor lies in memory. Interpolation goes one axis at a time.
#include <cmath>

#include "base/convert.h"
#include "graph/binder.h"
#include "graph/builder.h"
#include "ops/cast.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/operators.h"
#include "ops/resampling.h"

namespace ortolan {
namespace {

/// For each axis in memory order, where in the input each output position is.
using OffsetTables = std::vector<std::vector<int64_t>>;

/// `out` is contiguous along its last axis, and both views have their axes in memory order.
template <class T>
void pick_nearest(Threads threads, const View& x, const OffsetTables& offsets, bool rows_are_whole, const View& out) {
  const size_t last = out.rank() - 1;
  const int64_t length = out.shape[last];
  threads.for_ranges(
      element_count(out.shape, 0, last), static_cast<double>(length + 40) / 2, [&](int64_t first, int64_t end) {
        for (int64_t row = first; row < end; ++row) {
          const T* from = x.as<T>();
          T* to = out.as<T>();
          for (int64_t rest = row, axis = static_cast<int64_t>(last) - 1; axis >= 0; rest /= out.shape[axis--]) {
            from += offsets[axis][rest % out.shape[axis]];
            to += rest % out.shape[axis] * out.strides[axis];
          }
          if (rows_are_whole) {
            std::copy_n(from, length, to);
          } else {
            std::ranges::transform(offsets[last], to, [&](int64_t offset) { return from[offset]; });
          }
        }
      });
}

/// Both tensors are dense [rows, pixels].
template <class T>
void interpolate_rows(Threads threads, const T* x, const AxisSamples& samples, int64_t rows, int64_t input, T* out) {
  const int64_t taps = samples.taps;
  const int64_t output = std::ssize(samples.indices) / taps;
  threads.for_ranges(rows, static_cast<double>(2 * taps * output), [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      for (int64_t pixel = 0, tap = 0; pixel < output; ++pixel) {
        double sum = 0;
        for (const int64_t end = tap + taps; tap < end; ++tap) {
          if (samples.weights[tap] != 0) sum += samples.weights[tap] * x[row * input + samples.indices[tap]];
        }
        out[row * output + pixel] = static_cast<T>(sum);
      }
    }
  });
}

/// Both tensors are dense [outer, pixels, inner].
template <class T>
void interpolate(Threads threads, const T* x, const AxisSamples& samples, int64_t outer, int64_t input, int64_t inner,
                 T* out) {
  if (inner == 1) return interpolate_rows(threads, x, samples, outer, input, out);
  const int64_t output = std::ssize(samples.indices) / samples.taps;
  threads.for_ranges(outer * output, static_cast<double>(samples.taps * (inner + 4)) / 2,
                     [&](int64_t first, int64_t last) {
                       const T* image = x + first / output * input * inner;
                       for (int64_t pixel = first % output; first < last; ++first) {
                         T* __restrict to = out + first * inner;
                         bool is_first = true;
                         for (int64_t tap = pixel * samples.taps; tap < (pixel + 1) * samples.taps; ++tap) {
                           const auto weight = static_cast<T>(samples.weights[tap]);
                           if (weight == 0) continue;  // Or an infinity that is out of reach would give NaN.
                           const T* from = image + samples.indices[tap] * inner;
                           for (int64_t i = 0; i < inner; ++i) to[i] = (is_first ? 0 : to[i]) + weight * from[i];
                           is_first = false;
                         }
                         if (++pixel < output) continue;
                         pixel = 0;
                         image += input * inner;
                       }
                     });
}

/// On a device: all taps are gathered side by side, weighted and summed.
void add_weighted_sum(Binder& binder, const View& out, const View& x, size_t axis, const AxisSamples& samples) {
  const Shape table{out.shape[axis], samples.taps};
  std::vector<int64_t> indices = samples.indices;
  std::vector<double> shares = samples.weights;
  for (int64_t first = 0; first < std::ssize(indices); first += samples.taps) {
    // A tap of no weight takes half of the heaviest one's, since 0 times an infinity would be NaN.
    const int64_t heaviest = std::max_element(&shares[first], &shares[first] + samples.taps) - shares.data();
    for (int64_t tap = first; tap < first + samples.taps; ++tap) {
      if (shares[tap] != 0) continue;
      indices[tap] = indices[heaviest];
      shares[tap] = shares[heaviest] /= 2;
    }
  }
  Shape shape = out.shape;
  shape.insert(axis + 1, samples.taps);
  const View& taps = binder.temporary(DataType::Float32, shape);
  add_gather_task(binder, taps, x, axis, binder.constant(Tensor(table, indices)));

  Shape along = table;
  along.resize(shape.size() - axis, 1);
  const View& weights = binder.constant(Tensor(along, shares).cast(DataType::Float32));
  add_program_step(binder, program_of({Opcode::Mul}, 2), taps, {&taps, &weights});
  Strides strides = out.strides;
  strides.insert(axis + 1, 0);
  shape[axis + 1] = 1;
  binder.add_task(RowTask{RowTask::Kind::Sum, &binder.view(out, shape, strides), {&taps}, {axis + 1}});
}

class Resize final : public Operator {
 public:
  explicit Resize(const Attributes& attributes)
      : resampling_(attributes),
        axes_(attributes.integers("axes")),
        policy_(attributes.choice<Policy>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})),
        extrapolation_({}, {attributes.real("extrapolation_value", 0)}),
        scales_input_(attributes.opset() < 11 ? 1 : 2) {}

  void infer_types(Inference& node) const override {
    if (!resampling_.is_nearest()) node.require_type(0, Numbers::contains);
    node.require_type(scales_input_, Floats::contains);
    node.require_type(kSizes, IndexTypes::contains);
    node.set_type(node.type(0));
  }

  void infer_shapes(Inference& node) const override {
    Dims shape = node.shape(0);
    const Axes axes = resized_axes(node);
    const bool lacks_region = resampling_.crops() && node.has(kRegion) && node.data(kRegion) == nullptr;
    const std::optional<Dims> sizes = lacks_region ? std::nullopt : output_sizes(node, axes);
    for (size_t i = 0; i < axes.size(); ++i) {
      const Dim size = sizes ? (*sizes)[i] : Dim::unknown();
      require(shape[axes[i]] != 0 || may_equal(size, 0), "axis {} is empty, so it cannot be resized to {}", axes[i],
              size);
      shape[axes[i]] = size;
    }
    node.set_shape(std::move(shape));
  }

  bool runs_on_devices(const Inputs& inputs, size_t /*output_count*/) const override {
    return resampling_.is_nearest() || inputs.type(0) == DataType::Float32;
  }

  void bind(Binder& binder) const override {
    const View& x = binder.input(0);
    const bool enlarges = element_count(binder.output_shape()) > element_count(x.shape);
    const auto when_interpolating = enlarges ? Layout::Packing::Any : Layout::Packing::Dense;
    const View& out =
        binder.output(0, {memory_order(x), resampling_.is_nearest() ? Layout::Packing::Innermost : when_interpolating});
    if (x.rank() == 0) return binder.copy(out, x);
    std::vector<std::pair<size_t, AxisSamples>> samples;
    for (const ResizedAxis& axis : geometry(binder)) samples.emplace_back(axis.axis, resampling_.sample(axis));

    if (binder.is_on_device()) {
      bind_on_device(binder, x, samples, out);
    } else if (resampling_.is_nearest()) {
      bind_nearest(binder, x, samples, out);
    } else {
      bind_interpolation(binder, x, samples, out);
    }
    for (const auto& [axis, along] : samples) {
      for (const int64_t index : along.outside) {
        binder.copy(binder.slice(out, axis, index, 1), cast(binder, binder.constant(extrapolation_), out.type));
      }
    }
  }

 private:
  enum class Policy { Stretch, NotLarger, NotSmaller };
  using Samples = std::vector<std::pair<size_t, AxisSamples>>;

  static constexpr size_t kRegion = 1;
  static constexpr size_t kSizes = 3;

  Axes resized_axes(const Inputs& node) const {
    return axes_.empty() ? row_major_order(node.rank(0)) : resolve_axes(axes_, node.rank(0));
  }

  /// Some exporters pass an empty tensor for the one of scales and sizes that they do not use.
  static bool is_given(const Inputs& node, size_t index) { return node.has(index) && product(node.shape(index)) != 0; }

  /// The one scale that keeps the aspect ratio.
  double common_scale(const Inputs& node, const Axes& axes, const Shape& sizes) const {
    std::vector<double> scales;
    for (size_t i = 0; i < axes.size(); ++i) {
      scales.push_back(static_cast<double>(sizes[i]) / static_cast<double>(node.shape(0)[axes[i]].number()));
    }
    return policy_ == Policy::NotLarger ? std::ranges::min(scales) : std::ranges::max(scales);
  }

  std::optional<Dims> output_sizes(const Inputs& node, const Axes& axes) const {
    const Dims& input = node.shape(0);
    if (is_given(node, kSizes)) {
      std::optional<Dims> sizes = node.dims(kSizes);
      require(!sizes || sizes->size() == axes.size(), "sizes must have {} entries", axes.size());
      if (!sizes || policy_ == Policy::Stretch) return sizes;
      if (!all_numbers(*sizes) || !all_numbers(input)) return std::nullopt;
      const double scale = common_scale(node, axes, to_shape(*sizes));
      for (size_t i = 0; i < axes.size(); ++i)
        (*sizes)[i] = convert<int64_t>(std::round(scale * static_cast<double>(input[axes[i]].number())));
      return sizes;
    }

    require(is_given(node, scales_input_) || axes.empty(), "it needs either scales or sizes");
    if (node.data(scales_input_) == nullptr) return std::nullopt;
    const std::vector<double> scales = doubles_of(*node.data(scales_input_));
    require(scales.size() == axes.size(), "scales must have {} entries", axes.size());
    Dims sizes;
    for (const double scale : scales) {
      const Dim& size = input[axes[sizes.size()]];
      require(scale > 0 && std::isfinite(scale), "the scale {} is not a positive number", scale);
      if (scale == std::floor(scale)) {
        sizes.push_back(size * convert<int64_t>(scale));
      } else {  // In float32, as exporters expect: 10 times 0.7f is 7 there, but just short of it in float64.
        sizes.push_back(size.is_number()
                            ? convert<int64_t>(static_cast<float>(size.number()) * static_cast<float>(scale))
                            : Dim::unknown());
      }
    }
    return sizes;
  }

  std::vector<ResizedAxis> geometry(const Binder& binder) const {
    const Inference& node = binder.node();
    const Axes axes = resized_axes(node);
    const std::vector<double> region =
        resampling_.crops() && node.has(kRegion) ? doubles_of(*node.data(kRegion)) : std::vector<double>();
    require(region.empty() || region.size() == 2 * axes.size(), "roi must have {} entries", 2 * axes.size());

    std::vector<ResizedAxis> resized;
    for (const size_t axis : axes) {
      const size_t i = resized.size();
      ResizedAxis& next =
          resized.emplace_back(ResizedAxis{axis, node.shape(0)[axis].number(), binder.output_shape()[axis], 0});
      if (!is_given(node, kSizes)) {
        next.scale = doubles_of(*node.data(scales_input_))[i];
      } else if (policy_ == Policy::Stretch) {
        next.scale = static_cast<double>(next.output) / static_cast<double>(next.input);
      } else {
        next.scale = common_scale(node, axes, node.numbers(kSizes).value_or(Shape()));
      }
      if (region.empty()) continue;
      next.region_start = region[i];
      next.region_end = region[axes.size() + i];
    }
    return resized;
  }

  void bind_on_device(Binder& binder, const View& given, Samples samples, const View& out) const {
    std::erase_if(samples, [&](const auto& entry) { return entry.second.is_identity(given.shape[entry.first]); });
    const View* x = &given;
    for (const auto& entry : samples) {
      Shape shape = x->shape;
      shape[entry.first] = out.shape[entry.first];
      const DataType type = resampling_.is_nearest() ? out.type : DataType::Float32;
      const View& next = &entry == &samples.back() ? out : binder.temporary(type, shape, memory_order(given));
      if (resampling_.is_nearest()) {
        add_gather_task(binder, next, *x, entry.first, binder.constant(tensor_of(entry.second.indices)));
      } else {
        add_weighted_sum(binder, next, *x, entry.first, entry.second);
      }
      x = &next;
    }
    binder.copy(out, *x);
  }

  static void bind_nearest(Binder& binder, const View& x, const Samples& samples, const View& out) {
    const Axes order = memory_order(x);
    OffsetTables offsets;
    bool rows_are_whole = false;
    for (const size_t axis : order) {
      const auto resized = std::ranges::find(samples, axis, &Samples::value_type::first);
      std::vector<int64_t>& table = offsets.emplace_back(out.shape[axis]);
      rows_are_whole = true;
      for (int64_t i = 0; i < out.shape[axis]; ++i) {
        table[i] = (resized == samples.end() ? i : resized->second.indices[i]) * x.strides[axis];
        rows_are_whole &= table[i] == i;
      }
    }
    binder.add_step(
        [&x, offsets = std::move(offsets), rows_are_whole, &rows = binder.transpose(out, order)](Threads threads) {
          visit_width(x.type, [&]<class T>() { pick_nearest<T>(threads, x, offsets, rows_are_whole, rows); });
        });
  }

  /// The innermost axis goes first, since it is the one that cannot use vectors and enlarging makes more of it.
  static void bind_interpolation(Binder& binder, const View& given, const Samples& samples, const View& out) {
    const Axes order = memory_order(given);
    const DataType working_type = given.type == DataType::Float32 ? given.type : DataType::Float64;
    const View* x = &binder.conform(cast(binder, given, working_type), {order, Layout::Packing::Dense});
    auto passes_left = std::ranges::count_if(
        samples, [&](const auto& entry) { return !entry.second.is_identity(given.shape[entry.first]); });
    for (size_t place = order.size(); place-- > 0;) {
      const size_t axis = order[place];
      const auto resized = std::ranges::find(samples, axis, &Samples::value_type::first);
      if (resized == samples.end() || resized->second.is_identity(given.shape[axis])) continue;
      Shape shape = x->shape;
      shape[axis] = out.shape[axis];
      // If the output lies in another order, it is cheaper to turn the image before the last pass than after it.
      const bool writes_output = --passes_left == 0 && out.type == working_type &&
                                 Layout{memory_order(out), Layout::Packing::Dense}.admits(out.shape, out.strides);
      const Axes pass_order = writes_output ? memory_order(out) : order;
      x = &binder.conform(*x, {pass_order, Layout::Packing::Dense});
      const View& next = writes_output ? out : binder.temporary(working_type, shape, order);
      binder.add_step([x, &next, place = static_cast<size_t>(std::ranges::find(pass_order, axis) - pass_order.begin()),
                       along = resized->second, lying = permute(x->shape, pass_order)](Threads threads) {
        Floats::visit(x->type, [&]<class T>() {
          interpolate(threads, x->as<T>(), along, element_count(lying, 0, place), lying[place],
                      element_count(lying, place + 1), next.as<T>());
        });
      });
      x = &next;
    }
    if (Floats::contains(out.type)) return binder.copy(out, *x);
    Integers::visit(out.type, [&]<class T>() {
      const auto round = [](double value) {
        return convert<T>(std::clamp<double>(std::nearbyint(value), std::numeric_limits<T>::min(),
                                             static_cast<double>(std::numeric_limits<T>::max())));
      };
      add_map_step(binder, map_kernel<decltype(round), T, double>, {}, out, {x});
    });
  }

  Resampling resampling_;
  Ints axes_;
  Policy policy_;
  Tensor extrapolation_;
  size_t scales_input_;
};

/// The first version of Resize, under its older name.
void upsample(Builder& node) {
  Attributes attributes = node.attributes().at_opset(10);
  if (attributes.find<std::string>("mode") == "bilinear") attributes.set("mode", "linear");
  const Reals oldest_scales{1, 1, attributes.real("height_scale", 0), attributes.real("width_scale", 0)};
  node.set_output(op("Resize", {node.input(0), node.input(1) ? node.input(1) : node.constant(tensor_of(oldest_scales))},
                     attributes));
}

}  // namespace

void add_resizing(Registry& registry) {
  registry.add<Resize>("Resize", {1, 4});
  registry.compose("Upsample", {1, 2}, 1, upsample).formerly_attribute(1, "scales");
}

}  // namespace ortolan
