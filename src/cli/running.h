#pragma once

#include "inputs.h"

namespace ortolan::cli {

/// Loads the model, and prints its warnings.
Model load(const Request& request);

/// Runs it within the limits, and prints its warnings.
Outputs run_once(const Request& request, const Model& model, const std::vector<NamedTensor>& inputs,
                 const std::vector<std::string>& wanted = {});

struct FirstRun {
  std::vector<Input> inputs;
  double seconds;
};

/// Runs it on the files, with inputs generated for the ports that lack one. Their length is the first of a few that
/// works.
FirstRun run_on_files_or_examples(const Request& request, const Model& model, InputReader& reader,
                                  const std::vector<std::string>& files);

/// The steps of one such run.
std::vector<StepProfile> profile_once(const Request& request, const Model& model,
                                      const std::vector<NamedTensor>& inputs);

}  // namespace ortolan::cli
