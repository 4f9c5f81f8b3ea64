#pragma once

#include "formats/input.h"
#include "request.h"

namespace ortolan::cli {

/// A whole program that loads the model at `path` and runs it on inputs of the types and shapes of `examples`. Each of
/// `notes` is a comment on one of those.
std::string program_for(Language language, const std::string& path, const Model& model,
                        const std::vector<Input>& examples, const std::vector<std::string>& notes);

}  // namespace ortolan::cli
