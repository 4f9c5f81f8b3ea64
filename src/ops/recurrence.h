// One direction of an RNN, GRU or LSTM, after the inputs of all steps have been multiplied by their weights at once.
#pragma once

#include "graph/attributes.h"
#include "graph/binder.h"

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

  Kind kind;
  std::vector<Activation> activations;
  std::optional<float> clip;
  bool runs_backward = false;
  bool resets_after_product = false;  // GRU
  bool couples_gates = false;         // LSTM
};

/// Its inputs, in order. It gives the states of all steps, the last state, and the last memory.
enum RecurrenceInput : size_t {
  kProjected,     // [steps, batch, gates x hidden], with biases added
  kStateWeights,  // [hidden, gates x hidden]
  kFirstState,    // [batch, hidden]; optional from here on
  kFirstMemory,   // [batch, hidden]
  kStepCounts,    // [batch]
  kInnerWeights,  // An LSTM's three peepholes, or the bias inside a GRU's reset gate.
};

OperatorPtr make_recurrence(Cell cell);

}  // namespace ortolan
