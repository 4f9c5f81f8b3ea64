#include <sys/resource.h>

#include <thread>

#include "commands.h"
#include "comparison.h"
#include "files.h"
#include "formats/failure.h"
#include "inputs.h"
#include "peer.h"
#include "profile.h"
#include "running.h"
#include "timing.h"

namespace ortolan::cli {
namespace {

struct Entrant {
  std::string name;
  std::function<void()> run;
  double load_seconds;
  double first_run_seconds;
  Timings timings;
};

int64_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

/// They take turns, so that a busy spell slows all alike.
void race(std::vector<Entrant>& entrants, const Request& request) {
  constexpr int kMostRounds = 8;
  constexpr auto kUntilWorkersSleep = std::chrono::milliseconds(100);
  const int rounds =
      static_cast<int>(std::clamp<double>(request.seconds / entrants.back().first_run_seconds, 1, kMostRounds));
  for (int round = 0; round < rounds; ++round) {
    show_progress("measuring", static_cast<double>(round) / rounds);
    for (Entrant& entrant : entrants) {
      if (entrants.size() > 1) {
        std::this_thread::sleep_for(kUntilWorkersSleep);
        entrant.run();
      }
      entrant.timings.measure(entrant.run, request.seconds / rounds, request.callers);
    }
  }
}

Table table_of(const std::vector<Entrant>& entrants) {
  Table table{{"engine", "load", "first run", "fastest", "median", "p90", "p99", "slowest", "runs", "per second"}};
  for (const Entrant& entrant : entrants) {
    std::vector<Cell> row{entrant.name, seconds_cell(entrant.load_seconds), seconds_cell(entrant.first_run_seconds)};
    const Timings& timings = entrant.timings;
    for (const double share : {0.0, 0.5, 0.9, 0.99, 1.0})
      row.push_back(seconds_cell(percentile(timings.latencies, share)));
    row.emplace_back(std::ssize(timings.latencies));
    row.emplace_back(timings.per_second(), fmt::format("{:.1f}", timings.per_second()));
    table.rows.push_back(std::move(row));
  }
  return table;
}

Fields comparison_with(const Peer& peer, const std::vector<Entrant>& entrants, const Outputs& ours) {
  const auto median = [&](size_t index) { return percentile(entrants[index].timings.latencies, 0.5); };
  const double ratio = median(1) / median(0);
  const std::vector<Tensor> theirs = peer.outputs();
  std::optional<double> error;
  for (size_t index = 0; index < theirs.size(); ++index) {
    if (theirs[index]) error = std::max(error.value_or(0), compare(ours[index], theirs[index]).error);
  }
  return {{"speed", {ratio, fmt::format("{:.2f} times as fast", ratio), ratio >= 1 ? Style::Good : Style::Bad}},
          {"largest difference",
           error ? Cell(*error, fmt::format("{:.1e}", *error)) : Cell(nullptr, "none of the outputs is numbers")}};
}

}  // namespace

Exit bench(const Request& request) {
  Report report(request.as_json);
  const Stopwatch loading;
  const Model model = load(request);
  const double load_seconds = loading.seconds();
  InputReader reader(model, request);
  const auto [given, first_run_seconds] = run_on_files_or_examples(request, model, reader, request.inputs);
  report.add("Inputs", table_of(given));
  const std::vector<NamedTensor> inputs = tensors_of(given);

  show_progress("profiling");
  std::vector<Entrant> entrants{
      {"Ortolan", [&] { run_once(request, model, inputs, request.fetched); }, load_seconds, first_run_seconds}};
  const std::vector<StepProfile> steps = profile_for(request.seconds / 2, request, model, inputs);
  if (!request.trace.empty())
    write_file(request.trace,
               [&](std::ostream& out) { out << to_text(trace_of(profile_once(request, model, inputs))); });

  const int64_t memory_before_peer = peak_memory();
  std::vector<std::string> wanted = request.fetched;
  for (size_t index = 0; request.fetched.empty() && index < model.outputs().size(); ++index)
    wanted.push_back(model.outputs()[index].name);
  std::optional<Peer> peer;
  if (!request.peer.empty()) {
    with_context(fmt::format("cannot race against '{}'", request.peer), [&] {
      peer.emplace(request.peer, request.model, model.threads(), inputs, wanted);
      const auto run = [&] { peer->run(); };
      entrants.push_back({"ONNX Runtime " + peer->version(), run, peer->load_seconds(), seconds_for(run)});
    });
  }
  race(entrants, request);

  report.add("Steps", table_of(steps));
  report.add("Kinds of step", totals_of(steps));
  report.add("Resources", Fields{{"threads", model.threads()},
                                 {"callers", request.callers},
                                 {"instruction set", std::string(instruction_set())},
                                 {"peak memory", bytes_cell(peer ? memory_before_peer : peak_memory())}});
  report.add("Times", table_of(entrants));
  if (peer)
    report.add("Against ONNX Runtime", comparison_with(*peer, entrants, run_once(request, model, inputs, wanted)));
  report.finish();
  return Exit::Success;
}

}  // namespace ortolan::cli
