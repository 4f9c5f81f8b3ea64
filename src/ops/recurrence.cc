#include "ops/recurrence.h"

#include <cmath>

#include "base/integers.h"
#include "kernels/matrix.h"
#include "ops/cast.h"

namespace ortolan {
namespace {

double activate(const Activation& f, double x) {
  using enum Activation::Kind;
  switch (f.kind) {
    case Sigmoid:
      return 1 / (1 + std::exp(-x));
    case Tanh:
      return std::tanh(x);
    case Relu:
      return x < 0 ? 0 : x;
    case Affine:
      return f.alpha * x + f.beta;
    case LeakyRelu:
      return x < 0 ? f.alpha * x : x;
    case ThresholdedRelu:
      return x > f.alpha ? x : 0;
    case ScaledTanh:
      return f.alpha * std::tanh(f.beta * x);
    case HardSigmoid:
      return std::clamp(f.alpha * x + f.beta, 0.0, 1.0);
    case Elu:
      return x < 0 ? f.alpha * std::expm1(x) : x;
    case Softsign:
      return x / (1 + std::fabs(x));
    default:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x)));
  }
}

/// Some columns of the state's weights, ready to multiply with. Float32 ones are packed; float64 ones are just dense.
class StateWeights {
 public:
  StateWeights() = default;

  StateWeights(const View& all, int64_t first, int64_t columns, Allocator allocate)
      : depth_(all.shape[0]), columns_(columns) {
    memory_ = allocate(Panels::size(depth_, columns) * size_of(all.type));
    if (all.type == DataType::Float32) {
      panels().pack(at({all.as<float>(), all.strides[0], all.strides[1]}, 0, first));
      return;
    }
    for (int64_t i = 0; i < depth_ * columns; ++i) {
      reinterpret_cast<double*>(memory_.get())[i] =
          all.as<double>()[i / columns * all.strides[0] + (first + i % columns) * all.strides[1]];
    }
  }

  /// `out` is dense.
  void multiply(Threads threads, const float* states, int64_t rows, float* out) const {
    ortolan::multiply(threads, states, depth_, panels(), Destination({out, columns_, rows, columns_}));
  }

  void multiply(Threads /*threads*/, const double* states, int64_t rows, double* out) const {
    std::fill_n(out, rows * columns_, 0);
    multiply_add_plainly(states, reinterpret_cast<const double*>(memory_.get()), rows, depth_, columns_, out);
  }

 private:
  Panels panels() const { return {reinterpret_cast<float*>(memory_.get()), depth_, columns_}; }

  int64_t depth_ = 0;
  int64_t columns_ = 0;
  Memory memory_;
};

/// A GRU that resets before the product needs its candidate's weights apart from the gates'.
struct AllStateWeights {
  AllStateWeights(const Cell& cell, const View& all, Allocator allocate) {
    const int64_t hidden = all.shape[0];
    const bool is_split = cell.kind == Cell::Kind::Gated && !cell.resets_after_product;
    gates = StateWeights(all, 0, all.shape[1] - (is_split ? hidden : 0), allocate);
    if (is_split) candidate = StateWeights(all, 2 * hidden, hidden, allocate);
  }

  StateWeights gates;
  std::optional<StateWeights> candidate;
};

struct RecurrenceViews {
  const View* projected;
  const View* step_counts;
  const View* inner;
  const View* all_states;
  const View* state;  // These two start as the first ones, and are updated in place.
  const View* memory;
};

/// Takes some rows of the batch through all the steps.
template <class T>
class Stepper {
 public:
  Stepper(const Cell& cell, const AllStateWeights& weights, const RecurrenceViews& views, int64_t first_row,
          int64_t rows)
      : cell_(cell),
        weights_(weights),
        views_(views),
        first_row_(first_row),
        rows_(rows),
        hidden_(views.state->shape[1]),
        width_((cell.gate_count() - (weights.candidate ? 1 : 0)) * hidden_),
        sums_(rows * width_),
        work_(rows * hidden_),
        candidates_(rows * hidden_) {}

  void run(Threads threads) {
    const int64_t steps = views_.projected->shape[0];
    for (int64_t turn = 0; turn < steps; ++turn) {
      time_ = cell_.runs_backward ? steps - 1 - turn : turn;
      weights_.gates.multiply(threads, state(0), rows_, sums_.data());
      if (cell_.kind == Cell::Kind::Gated) open_gates(threads);
      for (int64_t row = 0; row < rows_; ++row) {
        const View& all = *views_.all_states;
        T* out = all.as<T>() + time_ * all.strides[0] + (first_row_ + row) * all.strides[1];
        if (views_.step_counts != nullptr && time_ >= views_.step_counts->as<int64_t>()[first_row_ + row]) {
          std::fill_n(out, hidden_, T{0});
          continue;
        }
        cell_.kind == Cell::Kind::Plain   ? step_plain(row)
        : cell_.kind == Cell::Kind::Gated ? step_gated(row)
                                          : step_long_short_term(row);
        std::copy_n(state(row), hidden_, out);
      }
    }
    if (views_.step_counts != nullptr) clear_empty_sequences();
  }

 private:
  T* state(int64_t row) const { return views_.state->as<T>() + (first_row_ + row) * hidden_; }
  T* memory(int64_t row) const { return views_.memory->as<T>() + (first_row_ + row) * hidden_; }
  T* sums(int64_t row) const { return sums_.data() + row * width_; }

  const T* projected(int64_t row) const {
    const View& all = *views_.projected;
    return all.as<T>() + time_ * all.strides[0] + (first_row_ + row) * all.strides[1];
  }

  /// The standard does not say what they end in; ONNX Runtime gives zeros, not the first states.
  void clear_empty_sequences() const {
    for (int64_t row = 0; row < rows_; ++row) {
      if (views_.step_counts->as<int64_t>()[first_row_ + row] != 0) continue;
      std::fill_n(state(row), hidden_, T{0});
      std::fill_n(memory(row), hidden_, T{0});
    }
  }

  static void add(T* __restrict to, const T* more, int64_t count) {
    for (int64_t i = 0; i < count; ++i) to[i] += more[i];
  }

  void add_products(T* __restrict to, const T* a, const T* b) const {
    for (int64_t i = 0; i < hidden_; ++i) to[i] += a[i] * b[i];
  }

  void apply(size_t which, T* values, int64_t count, bool clips = true) const {
    const Activation& f = cell_.activations[which];
    if (cell_.clip && clips) {
      for (T& value : std::span(values, count)) value = std::clamp<T>(value, -*cell_.clip, *cell_.clip);
    }
    if constexpr (std::same_as<T, float>) {
      if (f.kind == Activation::Kind::Sigmoid || f.kind == Activation::Kind::Tanh) {
        const Opcode opcode = f.kind == Activation::Kind::Tanh ? Opcode::Tanh : Opcode::Sigmoid;
        return kernels().elementwise({opcode}, {values, 0, 1}, {values, 0, 1}, {values, 0, 1, count});
      }
    }
    for (T& value : std::span(values, count)) value = static_cast<T>(activate(f, value));
  }

  void step_plain(int64_t row) const {
    add(sums(row), projected(row), hidden_);
    apply(0, sums(row), hidden_);
    std::copy_n(sums(row), hidden_, state(row));
  }

  /// Leaves the update gate in the sums, and what the state adds to the candidate in `candidates_`.
  void open_gates(Threads threads) const {
    for (int64_t row = 0; row < rows_; ++row) {
      add(sums(row), projected(row), 2 * hidden_);
      apply(0, sums(row), 2 * hidden_);
      const T* reset = sums(row) + hidden_;
      if (weights_.candidate) {
        std::transform(reset, reset + hidden_, state(row), work_.data() + row * hidden_, std::multiplies());
        continue;
      }
      T* product = sums(row) + 2 * hidden_;
      if (views_.inner != nullptr) add(product, views_.inner->as<T>(), hidden_);
      std::transform(reset, reset + hidden_, product, candidates_.data() + row * hidden_, std::multiplies());
    }
    if (weights_.candidate) weights_.candidate->multiply(threads, work_.data(), rows_, candidates_.data());
  }

  void step_gated(int64_t row) const {
    T* candidate = candidates_.data() + row * hidden_;
    add(candidate, projected(row) + 2 * hidden_, hidden_);
    apply(1, candidate, hidden_);
    const T* update = sums(row);
    T* __restrict next = state(row);
    for (int64_t i = 0; i < hidden_; ++i) next[i] = (1 - update[i]) * candidate[i] + update[i] * next[i];
  }

  void step_long_short_term(int64_t row) const {
    T* input = sums(row);
    T* output = input + hidden_;
    T* forget = output + hidden_;
    T* candidate = forget + hidden_;
    T* __restrict memory = this->memory(row);
    const T* peepholes = views_.inner != nullptr ? views_.inner->as<T>() : nullptr;

    add(input, projected(row), 4 * hidden_);
    if (peepholes != nullptr) {
      add_products(input, peepholes, memory);
      add_products(forget, peepholes + 2 * hidden_, memory);
    }
    apply(0, input, hidden_);
    apply(0, forget, hidden_);
    apply(1, candidate, hidden_);
    if (cell_.couples_gates) std::transform(input, input + hidden_, forget, [](T gate) { return 1 - gate; });
    for (int64_t i = 0; i < hidden_; ++i) candidate[i] = memory[i] = forget[i] * memory[i] + input[i] * candidate[i];

    if (peepholes != nullptr) add_products(output, peepholes + hidden_, memory);
    apply(0, output, hidden_);
    apply(2, candidate, hidden_, false);
    std::transform(output, output + hidden_, candidate, state(row), std::multiplies());
  }

  const Cell& cell_;
  const AllStateWeights& weights_;
  const RecurrenceViews& views_;
  int64_t first_row_;
  int64_t rows_;
  int64_t hidden_;
  int64_t width_;
  int64_t time_ = 0;
  Scratch<T> sums_;
  Scratch<T> work_;
  Scratch<T> candidates_;
};

class Recurrence final : public Operator {
 public:
  explicit Recurrence(Cell cell) : cell_(std::move(cell)) {}

  void infer_types(Inference& node) const override {
    node.require_type(kProjected, Floats::contains);
    node.require_same_type(kProjected, kStepCounts);
    if (node.has(kInnerWeights) && node.type(kInnerWeights) != node.type(0))
      fail(ErrorKind::InvalidModel, "the weights must have one type");
    Operator::infer_types(node);
  }

  void infer_shapes(Inference& node) const override {
    const Dims& projected = node.shape(kProjected);
    require(projected.size() == 3 && node.rank(kStateWeights) == 2, "X, W and R must have three axes");
    const Dim& batch = projected[1];
    const Dim& hidden = node.shape(kStateWeights)[0];
    const auto fits = [&](size_t index, const Dims& shape) {
      return !node.has(index) || std::ranges::equal(node.shape(index), shape, may_equal);
    };
    require(may_equal(projected[2], hidden * cell_.gate_count()) &&
                fits(kStateWeights, {hidden, hidden * cell_.gate_count()}) &&
                fits(kInnerWeights, {cell_.kind == Cell::Kind::Gated ? hidden : hidden * 3}),
            "the weights do not fit the hidden size {}", hidden);
    require(fits(kFirstState, {batch, hidden}) && fits(kFirstMemory, {batch, hidden}) && fits(kStepCounts, {batch}),
            "the initial states and sequence lengths must be for a batch of {} and the hidden size {}", batch, hidden);
    node.set_shape({projected[0], batch, hidden});
    node.set_shape({batch, hidden}, 1);
    node.set_shape({batch, hidden}, 2);
  }

  OperatorPtr prepare(Preparation& preparation) const override {
    const TensorInfo& info = preparation.inputs().info(kStateWeights);
    if (!info.has_fixed_shape() || info.shape->size() != 2 ||
        info.shape->back() != (*info.shape)[0] * cell_.gate_count())
      return nullptr;
    const auto pack = [&](const Tensor& weights, Allocator allocate) {
      return AllStateWeights(cell_, view_of(weights), allocate);
    };
    const auto prepared = std::make_shared<Recurrence>(*this);
    prepared->weights_ = preparation.pack<AllStateWeights>(
        kStateWeights, text("state {} {}", cell_.gate_count(), cell_.resets_after_product), pack);
    return prepared;
  }

  void bind(Binder& binder) const override {
    const Inference& node = binder.node();
    const Layout rows{{0, 1, 2}, Layout::Packing::Innermost};
    const auto starting_as = [&](size_t output, size_t input) {
      const View& view = binder.dense_output(output);
      binder.copy(view, node.has(input) ? binder.input(input) : binder.constant(Tensor::zeros(view.type, {})));
      return &view;
    };
    const RecurrenceViews views{
        &binder.input(kProjected, rows),
        node.has(kStepCounts) ? &cast(binder, binder.dense_input(kStepCounts), DataType::Int64) : nullptr,
        node.has(kInnerWeights) ? &binder.dense_input(kInnerWeights) : nullptr,
        &binder.output(0, rows),
        starting_as(1, kFirstState),
        starting_as(2, kFirstMemory)};
    const double flops = 2.0 * static_cast<double>(element_count(views.projected->shape) * views.state->shape[1]);
    binder.add_step(
        [this, views, flops, given = weights_ ? nullptr : &binder.input(kStateWeights)](Threads threads) {
          run(threads.for_cycles(cycles_of_products(flops)),
              given == nullptr ? *weights_
                               : AllStateWeights(cell_, *given, [](size_t bytes) { return allocate(bytes); }),
              views);
        },
        {"", flops});
  }

 private:
  /// Threads take rows of the batch if there are enough, and otherwise share each step's product.
  void run(Threads threads, const AllStateWeights& weights, const RecurrenceViews& views) const {
    const int64_t batch = views.state->shape[0];
    for (int64_t row = 0; row < batch && views.step_counts != nullptr; ++row) {
      const int64_t count = views.step_counts->as<int64_t>()[row];
      require(count >= 0 && count <= views.projected->shape[0], "sequence length {} is outside [0, {}]", count,
              views.projected->shape[0]);
    }
    const int64_t parts = batch >= 3 * int64_t{threads.size()} ? threads.size() : 1;
    threads.for_each(parts, [&](int64_t part) {
      const Interval rows = share(part, parts, batch);
      Floats::visit(views.state->type, [&]<class T>() {
        Stepper<T>(cell_, weights, views, rows.first, rows.last - rows.first).run(parts == 1 ? threads : Threads(1));
      });
    });
  }

  Cell cell_;
  std::shared_ptr<const AllStateWeights> weights_;
};

}  // namespace

OperatorPtr make_recurrence(Cell cell) {
  return std::make_shared<Recurrence>(std::move(cell));
}

}  // namespace ortolan
