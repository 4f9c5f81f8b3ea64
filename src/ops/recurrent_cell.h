// The cell of an RNN, GRU or LSTM, and its steps through a sequence in one direction.
#pragma once

#include <optional>
#include <vector>

#include "base/integers.h"
#include "kernels/matrix.h"

namespace ortolan {

struct Activation {
  enum class Kind {
    Sigmoid,
    Tanh,
    Relu,
    Affine,
    LeakyRelu,
    ThresholdedRelu,
    ScaledTanh,
    HardSigmoid,
    Elu,
    Softsign,
    Softplus
  };

  Kind kind;
  double alpha = 0;
  double beta = 0;
};

struct Cell {
  enum class Kind { Plain, Gated, LongShortTerm };

  int64_t gate_count() const { return kind == Kind::Plain ? 1 : kind == Kind::Gated ? 3 : 4; }
  size_t activation_count() const { return static_cast<size_t>(kind) + 1; }
  bool has_two_products() const { return kind == Kind::Gated && !resets_after_product; }

  Kind kind;
  std::vector<Activation> activations;
  std::optional<float> clip;
  bool runs_backward = false;
  bool resets_after_product = false;  // GRU
  bool couples_gates = false;         // LSTM
};

/// Some columns of the state's weights, ready to multiply with. Float32 ones are packed; float64 ones are just dense.
class StateWeights {
 public:
  /// From rows [first, first + columns) of one direction of R, which is [directions, gates x hidden, hidden].
  StateWeights(const View& all, int64_t direction, int64_t first, int64_t columns, Allocator allocate);

  /// `out` is dense, with room for a vector more. Products alternate in `turn`'s parity, to find more in the cache.
  void multiply(Threads threads, const float* states, int64_t rows, int64_t turn, float* out) const;
  void multiply(Threads threads, const double* states, int64_t rows, int64_t turn, double* out) const;

 private:
  Panels panels() const { return {reinterpret_cast<float*>(memory_.get()), depth_, columns_}; }

  int64_t depth_;
  int64_t columns_;
  Memory memory_;
};

struct CellWeights {
  CellWeights(const Cell& cell, const View& all, int64_t direction, Allocator allocate);

  StateWeights gates;
  std::optional<StateWeights> candidate;  // Only a GRU that resets before the product needs these apart.
};

/// Of all directions, each with a contiguous last axis. See RecurrenceInput for the shapes, and for what may be null.
struct RecurrenceViews {
  const View* projected;
  const View* first_state;
  const View* first_memory;
  const View* step_counts;
  const View* inner;
  const View* all_states;
  const View* last_state;
  const View* last_memory;
};

/// Takes some rows of the batch through all the steps of one direction.
void run_cell(Threads threads, const Cell& cell, const CellWeights& weights, const RecurrenceViews& views,
              int64_t direction, Interval rows);

/// Those of `threads` that can usefully share one step's product.
Threads threads_for_step(Threads threads, int64_t rows, int64_t depth, int64_t columns);

}  // namespace ortolan
