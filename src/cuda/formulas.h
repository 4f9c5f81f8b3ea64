// Elementwise functions and types, as kernels spell them.
#pragma once

#include "graph/tasks.h"

namespace ortolan::cuda {

/// Of the operands a and b, and the attributes alpha and beta.
std::string_view formula_of(Opcode opcode);

/// Of the operands x1 to x3. Integers wrap around.
std::string_view formula_of(PrimitiveTask::Kind kind);

std::string_view type_in_kernels(DataType type);

/// Whether ending.cuh's activate() has it.
bool is_activation(Opcode opcode);
std::string definition_of_activate();

}  // namespace ortolan::cuda
