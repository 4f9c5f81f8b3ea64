#include "profile.h"

#include <fmt/format.h>

#include "running.h"
#include "timing.h"

namespace ortolan::cli {
namespace {

std::string kind_of(const StepProfile& step) {
  return step.method.empty() ? step.operators : fmt::format("{} ({})", step.operators, step.method);
}

double total_seconds(const std::vector<StepProfile>& steps) {
  double seconds = 0;
  for (const StepProfile& step : steps) seconds += step.seconds;
  return seconds;
}

std::vector<Cell> cells_for(const StepProfile& step, double whole_seconds) {
  const double share = step.seconds / whole_seconds;
  const double rate = step.flops / step.seconds / 1e9;
  return {seconds_cell(step.seconds),
          {share, fmt::format("{:.1f}%", 100 * share)},
          step.flops > 0 ? Cell(rate, fmt::format("{:.1f}", rate)) : Cell(),
          kind_of(step)};
}

}  // namespace

std::vector<StepProfile> profile_for(double seconds, const Request& request, const Model& model,
                                     const std::vector<NamedTensor>& inputs) {
  constexpr size_t kMostRuns = 1000;
  const Stopwatch watch;
  std::vector<StepProfile> steps = profile_once(request, model, inputs);
  std::vector<std::vector<double>> times;
  for (const StepProfile& step : steps) times.push_back({step.seconds});
  for (size_t runs = 1; runs < kMostRuns && watch.seconds() < seconds; ++runs) {
    const std::vector<StepProfile> again = profile_once(request, model, inputs);
    for (size_t index = 0; index < std::min(steps.size(), again.size()); ++index)
      times[index].push_back(again[index].seconds);
  }
  for (size_t index = 0; index < steps.size(); ++index) steps[index].seconds = percentile(std::move(times[index]), 0.5);
  return steps;
}

Table table_of(const std::vector<StepProfile>& steps) {
  const double whole = total_seconds(steps);
  Table table{{"time", "share", "GFLOP/s", "step", "output", "node"}};
  for (const StepProfile& step : steps) {
    std::vector<Cell>& row = table.rows.emplace_back(cells_for(step, whole));
    row.insert(row.end(), {step.output, {step.node, step.node, Style::Faint}});
  }
  return table;
}

Table totals_of(const std::vector<StepProfile>& steps) {
  std::map<std::string, std::pair<StepProfile, int64_t>> totals;
  for (const StepProfile& step : steps) {
    auto& [total, count] =
        totals.try_emplace(kind_of(step), StepProfile{"", step.operators, step.method}, 0).first->second;
    total.seconds += step.seconds;
    total.flops += step.flops;
    ++count;
  }
  const double whole = total_seconds(steps);
  Table table{{"time", "share", "GFLOP/s", "step", "count"}};
  for (const auto& [kind, entry] : totals)
    table.rows.emplace_back(cells_for(entry.first, whole)).emplace_back(entry.second);
  std::ranges::sort(table.rows, std::greater(),
                    [](const std::vector<Cell>& row) { return row[0].value.get<double>(); });
  return table;
}

Json trace_of(const std::vector<StepProfile>& steps) {
  Json events = Json::array();
  for (const StepProfile& step : steps) {
    const Json details{{"node", step.node}, {"output", step.output}, {"flops", step.flops}};
    events.push_back({{"name", kind_of(step)},
                      {"ph", "X"},
                      {"pid", 0},
                      {"tid", 0},
                      {"ts", step.start * 1e6},
                      {"dur", step.seconds * 1e6},
                      {"args", details}});
  }
  return {{"traceEvents", events}};
}

}  // namespace ortolan::cli
