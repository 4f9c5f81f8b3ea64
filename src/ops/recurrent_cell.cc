#include "ops/recurrent_cell.h"

#include <cmath>

#include "base/types.h"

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

using CellKernel = void (*)(const CellStep&);

/// The kernel that does all of a step but its product, if there is one for this cell.
CellKernel kernel_for(const Cell& cell, const RecurrenceViews& views) {
  for (size_t index = 0; index < cell.activation_count(); ++index) {
    if (cell.activations[index].kind != (index == 0 ? Activation::Kind::Sigmoid : Activation::Kind::Tanh))
      return nullptr;
  }
  if (cell.clip || views.projected->type != DataType::Float32) return nullptr;
  if (cell.kind == Cell::Kind::Gated && cell.resets_after_product) return kernels().step_gru;
  const bool is_usual_lstm = cell.kind == Cell::Kind::LongShortTerm && !cell.couples_gates && views.inner == nullptr;
  return is_usual_lstm ? kernels().step_lstm : nullptr;
}

/// It keeps the states in memory of its own, so that threads write to no cache line in common.
template <class T>
class Stepper {
 public:
  Stepper(const Cell& cell, const CellWeights& weights, const RecurrenceViews& views, int64_t direction, Interval rows)
      : cell_(cell),
        weights_(weights),
        views_(views),
        kernel_(kernel_for(cell, views)),
        inner_(views.inner == nullptr ? nullptr : views.inner->as<T>() + direction * views.inner->strides[0]),
        direction_(direction),
        first_row_(rows.first),
        rows_(rows.last - rows.first),
        hidden_(views.last_state->shape[2]),
        width_((cell.gate_count() - (weights.candidate ? 1 : 0)) * hidden_),
        states_(rows_ * hidden_),
        memories_(rows_ * hidden_),
        sums_(rows_ * width_ + kernels().lanes),
        work_(rows_ * hidden_),
        candidates_(rows_ * hidden_ + kernels().lanes) {}

  void run(Threads threads) {
    for (int64_t row = 0; row < rows_; ++row) {
      begin(views_.first_state, row, state(row));
      begin(views_.first_memory, row, memory(row));
    }
    const int64_t steps = views_.projected->shape[0];
    for (int64_t turn = 0; turn < steps; ++turn) {
      time_ = cell_.runs_backward ? steps - 1 - turn : turn;
      weights_.gates.multiply(threads, state(0), rows_, time_, sums_.data());
      if (cell_.kind == Cell::Kind::Gated && kernel_ == nullptr) open_gates(threads);
      for (int64_t row = 0; row < rows_; ++row) {
        const View& all = *views_.all_states;
        T* out = own_row(all, row) + time_ * all.strides[0];
        if (time_ < step_count(row)) {
          step(row);
          std::copy_n(state(row), hidden_, out);
        } else {
          std::fill_n(out, hidden_, T{0});
        }
      }
    }
    for (int64_t row = 0; row < rows_; ++row) {
      end(state(row), row, *views_.last_state);
      end(memory(row), row, *views_.last_memory);
    }
  }

 private:
  T* state(int64_t row) const { return states_.data() + row * hidden_; }
  T* memory(int64_t row) const { return memories_.data() + row * hidden_; }
  T* sums(int64_t row) const { return sums_.data() + row * width_; }

  /// In a tensor that ends with [directions, batch, hidden].
  T* own_row(const View& all, int64_t row) const {
    const size_t axis = all.shape.size() - 3;
    return all.as<T>() + direction_ * all.strides[axis] + (first_row_ + row) * all.strides[axis + 1];
  }

  const T* projected(int64_t row) const {
    const View& all = *views_.projected;
    const int64_t column = direction_ * cell_.gate_count() * hidden_;
    return all.as<T>() + time_ * all.strides[0] + (first_row_ + row) * all.strides[1] + column;
  }

  int64_t step_count(int64_t row) const {
    return views_.step_counts == nullptr ? INT64_MAX : views_.step_counts->as<int64_t>()[first_row_ + row];
  }

  void begin(const View* first, int64_t row, T* values) const {
    first == nullptr ? std::fill_n(values, hidden_, T{0}) : std::copy_n(own_row(*first, row), hidden_, values);
  }

  /// The standard does not say what an empty sequence ends in; ONNX Runtime gives zeros, not the first states.
  void end(const T* values, int64_t row, const View& last) const {
    T* out = own_row(last, row);
    step_count(row) == 0 ? std::fill_n(out, hidden_, T{0}) : std::copy_n(values, hidden_, out);
  }

  void step(int64_t row) const {
    if constexpr (std::same_as<T, float>) {
      if (kernel_ != nullptr) return kernel_({hidden_, sums(row), projected(row), inner_, memory(row), state(row)});
    }
    if (cell_.kind == Cell::Kind::Plain) return step_plain(row);
    if (cell_.kind == Cell::Kind::Gated) return step_gated(row);
    step_long_short_term(row);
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
      if (inner_ != nullptr) add(product, inner_, hidden_);
      std::transform(reset, reset + hidden_, product, candidates_.data() + row * hidden_, std::multiplies());
    }
    if (weights_.candidate) weights_.candidate->multiply(threads, work_.data(), rows_, time_, candidates_.data());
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
    const T* peepholes = inner_;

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
  const CellWeights& weights_;
  const RecurrenceViews& views_;
  CellKernel kernel_;
  const T* inner_;
  int64_t direction_;
  int64_t first_row_;
  int64_t rows_;
  int64_t hidden_;
  int64_t width_;
  int64_t time_ = 0;
  Scratch<T> states_;
  Scratch<T> memories_;
  Scratch<T> sums_;
  Scratch<T> work_;
  Scratch<T> candidates_;
};

}  // namespace

StateWeights::StateWeights(const View& all, int64_t direction, int64_t first, int64_t columns, Allocator allocate)
    : depth_(all.shape[2]), columns_(columns), memory_(allocate(Panels::size(depth_, columns) * size_of(all.type))) {
  const int64_t start = direction * all.strides[0] + first * all.strides[1];
  if (all.type == DataType::Float32) {
    panels().pack({all.as<float>() + start, all.strides[2], all.strides[1]});
    return;
  }
  for (int64_t i = 0; i < depth_ * columns; ++i) {
    reinterpret_cast<double*>(memory_.get())[i] =
        all.as<double>()[start + i / columns * all.strides[2] + i % columns * all.strides[1]];
  }
}

void StateWeights::multiply(Threads threads, const float* states, int64_t rows, int64_t turn, float* out) const {
  if (rows > 1)
    return ortolan::multiply(threads, states, depth_, panels(), Destination({out, columns_, rows, columns_}));

  constexpr int64_t kRunColumns = 128;  // Whole panels, and enough of them for the kernel, on every instruction set.
  const Kernels& simd = kernels();
  const int64_t parts = threads_for_step(threads, rows, depth_, columns_).size();
  const auto multiply_runs = [&](int64_t first, int64_t last) {
    for (int64_t run = first; run < last; ++run) {
      const int64_t column = (turn % 2 == 0 ? run : first + last - 1 - run) * kRunColumns;
      simd.multiply_row(
          {states, depth_, panels().data + column * depth_, std::min(kRunColumns, columns_ - column), out + column});
    }
  };
  const int64_t runs = ceil_div(columns_, kRunColumns);
  if (parts == 1) return multiply_runs(0, runs);
  threads.for_each(parts, [&](int64_t part) {
    const auto [first, last] = share(part, parts, runs);
    multiply_runs(first, last);
  });
}

void StateWeights::multiply(Threads /*threads*/, const double* states, int64_t rows, int64_t /*turn*/,
                            double* out) const {
  std::fill_n(out, rows * columns_, 0);
  multiply_add_plainly(states, reinterpret_cast<const double*>(memory_.get()), rows, depth_, columns_, out);
}

CellWeights::CellWeights(const Cell& cell, const View& all, int64_t direction, Allocator allocate)
    : gates(all, direction, 0, all.shape[1] - (cell.has_two_products() ? all.shape[2] : 0), allocate) {
  if (cell.has_two_products()) candidate.emplace(all, direction, 2 * all.shape[2], all.shape[2], allocate);
}

void run_cell(Threads threads, const Cell& cell, const CellWeights& weights, const RecurrenceViews& views,
              int64_t direction, Interval rows) {
  Floats::visit(views.projected->type,
                [&]<class T>() { Stepper<T>(cell, weights, views, direction, rows).run(threads); });
}

Threads threads_for_step(Threads threads, int64_t rows, int64_t depth, int64_t columns) {
  constexpr double kCyclesPerWeight = 0.125;  // With few rows, the time goes into reading the weights from L2.
  const auto weights = static_cast<double>(depth * columns);
  return threads.for_cycles(
      std::max(kCyclesPerWeight * weights, cycles_of_products(weights * static_cast<double>(rows))));
}

}  // namespace ortolan
