// An RNN, GRU or LSTM, after the inputs of all steps have been multiplied by their weights at once.
#pragma once

#include "graph/operator.h"
#include "ops/recurrent_cell.h"

namespace ortolan {

/// Its inputs, in order. It gives the states of all steps, the last state and the last memory, as the standard's do.
enum RecurrenceInput : size_t {
  kProjected,     // [steps, batch, directions x gates x hidden], with biases added
  kStateWeights,  // [directions, gates x hidden, hidden]
  kFirstState,    // [directions, batch, hidden]; optional from here on
  kFirstMemory,   // [directions, batch, hidden]
  kStepCounts,    // [batch]
  kInnerWeights,  // For each direction, an LSTM's three peepholes or the bias inside a GRU's reset gate.
};

/// There is a cell for each direction.
OperatorPtr make_recurrence(std::vector<Cell> cells);

}  // namespace ortolan
