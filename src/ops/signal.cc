#include <numbers>

#include "base/convert.h"
#include "graph/binder.h"
#include "kernels/fourier.h"
#include "ops/checked.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

class Dft final : public Operator {
 public:
  explicit Dft(const Attributes& attributes)
      : default_axis_(attributes.integer("axis", attributes.opset() < 20 ? 1 : -2)),
        is_inverse_(attributes.flag("inverse")),
        is_one_sided_(attributes.flag("onesided")) {}

  void infer_types(Inference& node) const override {
    node.require_type(0, Floats::contains);
    node.set_type(node.type(0));
  }

  void infer_shapes(Inference& node) const override {
    Dims shape = node.shape(0);
    require(shape.size() >= 2 && (may_equal(shape.back(), 1) || may_equal(shape.back(), 2)),
            "the last axis must hold a real number, or a real and an imaginary part");
    if (node.has(kAxis) && !node.dim(kAxis).is_number()) return node.set_shape(Dims(shape.size(), Dim::unknown()));
    const Dim length = length_of(node);
    require(may_reach(length, 1), "the length of the transform is {}", length);
    shape[axis_of(node)] = is_one_sided_ && !is_inverse_ ? floor_div(length, 2) + 1 : length;
    shape.back() = gives_reals() ? 1 : 2;
    node.set_shape(std::move(shape));
  }

  void bind(Binder& binder) const override {
    const size_t rank = binder.node().rank(0);
    Axes order = order_with_innermost(rank - 1, axis_of(binder.node()));
    order.push_back(rank - 1);
    const View& x = binder.transpose(binder.input(0, {order, Layout::Packing::Dense}), order);
    const View& out = binder.transpose(binder.output(0, {order, Layout::Packing::Dense}), order);
    const int64_t length = length_of(binder.node()).number();
    Floats::visit(x.type, [&]<class T>() {
      binder.add_step([this, &x, &out, length, fourier = Fourier<T>(length)](Threads threads) {
        const double cycles = 20.0 * static_cast<double>(fourier.working_size());
        threads.for_ranges(element_count(out.shape, 0, out.rank() - 2), cycles, [&](int64_t first, int64_t last) {
          std::vector<std::complex<T>> values(fourier.working_size());
          for (int64_t row = first; row < last; ++row) {
            load<T>(x, row, std::span(values).first(length));
            fourier.transform(values);
            store<T>(std::span(values).first(length), x.shape.back() == 1, out, row);
          }
        });
      });
    });
  }

 private:
  enum : size_t { kLength = 1, kAxis };

  bool gives_reals() const { return is_inverse_ && is_one_sided_; }

  size_t axis_of(const Inputs& node) const {
    const size_t axis = resolve_axis(node.has(kAxis) ? node.dim(kAxis).number() : default_axis_, node.rank(0));
    require(axis + 1 < node.rank(0), "the last axis holds the parts of a number, and cannot be transformed");
    return axis;
  }

  Dim length_of(const Inputs& node) const {
    if (node.has(kLength)) return node.dim(kLength);
    const Dim& size = node.shape(0)[axis_of(node)];
    return gives_reals() ? (size - 1) * 2 : size;
  }

  /// The inverse is the conjugate of the forward transform of the conjugate.
  template <class T>
  void load(const View& x, int64_t row, std::span<std::complex<T>> values) const {
    const int64_t parts = x.shape.back();
    const int64_t given = x.shape[x.rank() - 2];
    const int64_t length = std::ssize(values);
    const T* from = x.as<T>() + row * given * parts;
    for (int64_t k = 0; k < length; ++k) {
      const bool is_mirrored = gives_reals() && k > length / 2;
      const int64_t at = is_mirrored ? length - k : k;
      const std::complex<T> value =
          at < given ? std::complex<T>(from[at * parts], parts == 2 ? from[at * 2 + 1] : 0) : 0;
      values[k] = is_inverse_ != is_mirrored ? std::conj(value) : value;
    }
  }

  template <class T>
  void store(std::span<std::complex<T>> values, bool was_real, const View& out, int64_t row) const {
    const int64_t parts = out.shape.back();
    const int64_t count = out.shape[out.rank() - 2];
    const int64_t length = std::ssize(values);
    const double scale = is_inverse_ ? 1 / static_cast<double>(length) : 1;
    T* to = out.as<T>() + row * count * parts;
    const bool is_silent = std::ranges::all_of(values, [](std::complex<T> value) { return value == T(0); });
    for (int64_t k = 0; k < count; ++k) {
      const auto real = static_cast<T>(values[k].real() * scale);
      to[k * parts] = real;
      if (parts == 1) continue;
      const bool must_be_real = was_real && (k == 0 || 2 * k == length);
      const T imaginary = must_be_real ? 0 : static_cast<T>(values[k].imag() * (is_inverse_ ? -scale : scale));
      // Exporters spell a phase as Atan(imaginary / real), mended by signs. An exact 0 would make that -pi where
      // PyTorch has pi, or NaN; the least number above it is as good a rounding, and does neither.
      const bool spoils_phase = was_real && !is_silent && imaginary == 0 && real <= 0;
      to[k * 2 + 1] = spoils_phase ? std::numeric_limits<T>::min() : imaginary;
    }
  }

  int64_t default_axis_;
  bool is_inverse_;
  bool is_one_sided_;
};

Expr as_size(const Expr& x) {
  return reshape(cast(x, DataType::Int64), {1});
}

void stft(Builder& node) {
  const Expr given = node.input(0);
  const Expr signal = given.info().shape && given.rank() == 2 ? unsqueeze(given, {2}) : given;
  const Expr window = node.input(2);
  const Expr step = as_size(node.input(1));
  const Expr length = node.input(3) ? as_size(node.input(3)) : window ? size_along(window, 0) : size_along(signal, 1);
  const Expr starts = iota((size_along(signal, 1) - length + step) / step) * step;
  const Expr frames = gather(checked(signal, less(0, step), "the frame step must be positive"),
                             unsqueeze(starts, {1}) + iota(length), 1);
  node.set_output(op("DFT", {window ? frames * unsqueeze(window, {1}) : frames},
                     {{"onesided", node.attributes().integer("onesided", 1)}}));
}

/// a0 - a1 cos(t) + a2 cos(2t), over one turn.
OperatorEntry::Composition cosine_window(double a0, double a1, double a2) {
  return [=](Builder& node) {
    const Expr size = as_size(node.input(0));
    const Expr period = cast(size, DataType::Float32) - (node.attributes().flag("periodic", true) ? 0 : 1);
    const Expr angles = cast(iota(size), DataType::Float32) * (2 * std::numbers::pi / period);
    const Expr window = a0 - op("Cos", {angles}) * a1 + op("Cos", {angles * 2}) * a2;
    node.set_output(cast(window, node.attributes().data_type("output_datatype", DataType::Float32)));
  };
}

/// Triangles whose corners are evenly spaced in mels, rounded down to bins.
void mel_weight_matrix(Builder& node) {
  const auto real = [&](size_t index) { return reshape(cast(node.input(index), DataType::Float64), {}); };
  // In any unit: only the spacing matters.
  const auto mels = [](const Expr& hertz) { return op("Log", {hertz / 700 + 1}); };
  const Expr points = cast(iota(as_size(node.input(0)) + 2), DataType::Float64);
  const Expr hertz =
      (op("Exp", {points * ((mels(real(4)) - mels(real(3))) / (real(0) + 2)) + mels(real(3))}) - 1) * 700;
  const Expr corners = op("Floor", {(real(1) + 1) * hertz / real(2)});
  const Expr low = slice(corners, 0, 0, -2);
  const Expr centre = slice(corners, 0, 1, -1);
  const Expr high = slice(corners, 0, 2, kToTheEnd);

  const Expr bins = unsqueeze(cast(iota(as_size(node.input(1)) / 2 + 1), DataType::Float64), {1});
  const Expr slopes = where(less(bins, centre), (bins - low) / (centre - low), (high - bins) / (high - centre));
  const Expr weights = where(op("Equal", {bins, centre}), 1, op("Relu", {slopes}));
  node.set_output(cast(weights, node.attributes().data_type("output_datatype", DataType::Float32)));
}

}  // namespace

void add_signal_processing(Registry& registry) {
  registry.add<Dft>("DFT", {1, 3});
  registry.compose("STFT", {2, 4}, 1, stft);
  registry.compose("HannWindow", 1, 1, cosine_window(0.5, 0.5, 0));
  registry.compose("HammingWindow", 1, 1, cosine_window(25.0 / 46, 21.0 / 46, 0));
  registry.compose("BlackmanWindow", 1, 1, cosine_window(0.42, 0.5, 0.08));
  registry.compose("MelWeightMatrix", 5, 1, mel_weight_matrix);
}

}  // namespace ortolan
