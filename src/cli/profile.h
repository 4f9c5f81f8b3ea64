// Where a run's time goes.
#pragma once

#include "report.h"
#include "request.h"

namespace ortolan::cli {

/// The steps of one run, each with its median time over `seconds` of runs.
std::vector<StepProfile> profile_for(double seconds, const Request& request, const Model& model,
                                     const std::vector<NamedTensor>& inputs);

Table table_of(const std::vector<StepProfile>& steps);

/// The same summed by kind of step, slowest first.
Table totals_of(const std::vector<StepProfile>& steps);

/// For chrome://tracing and Perfetto.
Json trace_of(const std::vector<StepProfile>& steps);

}  // namespace ortolan::cli
