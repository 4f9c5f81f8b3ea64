#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ortolan::fuzzing {

/// Changes a few of a model's fields, leaving it well-formed protobuf.
std::string mutated(std::string_view model, uint32_t seed);

/// Loads a model and runs it on made-up inputs. Returns whether a run gave results; refusing with an Error is right
/// too.
bool load_and_run(std::string_view model);

}  // namespace ortolan::fuzzing
