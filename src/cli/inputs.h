#pragma once

#include "commands.h"

namespace ortolan::cli {

/// The files of the command line as inputs of `model`, which need not be all of them. Prints what each became.
std::vector<NamedTensor> read_inputs(const Model& model, const Request& request);

}  // namespace ortolan::cli
