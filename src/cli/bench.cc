#include <fmt/format.h>

#include <chrono>
#include <random>

#include "inputs.h"
#include "terminal.h"

namespace ortolan::cli {
namespace {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Reals are random. Integers are 1, which is a valid token, mask and size.
Tensor generate(const Port& port, std::map<std::string, int64_t> free_sizes) {
  for (const Dimension& dimension : port.dimensions.value_or(std::vector<Dimension>()))
    free_sizes.emplace(dimension.name, 1);
  Tensor tensor = Tensor::uninitialized(DataType::Float32, port.shape(free_sizes));
  const bool is_real = name_of(port.type).find("float") != std::string_view::npos;
  std::mt19937 random(0);
  std::uniform_real_distribution<float> uniform;
  for (float& value : tensor.mutable_values<float>()) value = is_real ? uniform(random) : 1;
  return tensor.cast(port.type);
}

void check_free_sizes(const Model& model, const Request& request) {
  for (const auto& setting : request.free_sizes) {
    const auto has_axis = [&](const Port& port) {
      return port.dimensions && std::ranges::count(*port.dimensions, setting.first, &Dimension::name) > 0;
    };
    if (std::ranges::none_of(model.inputs(), has_axis)) {
      throw std::runtime_error(
          fmt::format("no input has a free axis named '{}'; `ortolan inspect` lists them", setting.first));
    }
  }
}

std::vector<NamedTensor> given_or_generated_inputs(const Model& model, const Request& request) {
  check_free_sizes(model, request);
  std::vector<NamedTensor> inputs = read_inputs(model, request);
  for (const Port& port : model.inputs()) {
    if (std::ranges::count(inputs, port.name, &NamedTensor::name) > 0) continue;
    inputs.push_back({port.name, generate(port, request.free_sizes)});
    print_line(fmt::format("{}: {} generated for {}", port.name, to_string(inputs.back().tensor), to_string(port)));
  }
  return inputs;
}

double median(std::vector<double>& values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

std::vector<StepProfile> profile_once(const Model& model, const std::vector<NamedTensor>& inputs) {
  std::vector<StepProfile> steps;
  model.run(inputs, {}, {.profile = &steps});
  return steps;
}

/// The steps of one run, each with its median time.
std::vector<StepProfile> profile_for(double seconds, const Model& model, const std::vector<NamedTensor>& inputs) {
  constexpr size_t kMostRuns = 1000;
  std::vector<StepProfile> steps = profile_once(model, inputs);
  std::vector<std::vector<double>> times(steps.size());
  for (size_t index = 0; index < steps.size(); ++index) times[index].push_back(steps[index].seconds);
  for (const Stopwatch watch; !steps.empty() && watch.seconds() < seconds && times[0].size() < kMostRuns;) {
    const std::vector<StepProfile> again = profile_once(model, inputs);
    for (size_t index = 0; index < std::min(steps.size(), again.size()); ++index)
      times[index].push_back(again[index].seconds);
  }
  for (size_t index = 0; index < steps.size(); ++index) steps[index].seconds = median(times[index]);
  return steps;
}

std::string rate(double flops, double seconds) {
  return flops > 0 && seconds > 0 ? fmt::format("{:.1f}", flops / seconds / 1e9) : "";
}

void print_steps(const std::vector<StepProfile>& steps) {
  double total_seconds = 0;
  double total_flops = 0;
  for (const StepProfile& step : steps) {
    total_seconds += step.seconds;
    total_flops += step.flops;
  }
  Table table("rrrlll");
  table.add({"time", "share", "GFLOP/s", "step", "output", "node"});
  for (const StepProfile& step : steps) {
    const std::string what = step.method.empty() ? step.operators : fmt::format("{} ({})", step.operators, step.method);
    table.add({format_seconds(step.seconds), fmt::format("{:.1f}%", 100 * step.seconds / total_seconds),
               rate(step.flops, step.seconds), what, step.output, step.node});
  }
  table.add(
      {format_seconds(total_seconds), "", rate(total_flops, total_seconds), fmt::format("all {} steps", steps.size())});
  table.print();
}

}  // namespace

void bench(const Request& request) {
  const Stopwatch loading;
  const Model model = load(request);
  const double load_seconds = loading.seconds();
  const std::vector<NamedTensor> inputs = given_or_generated_inputs(model, request);

  const auto time_one_run = [&] {
    const Stopwatch watch;
    run_once(request, model, inputs);
    return watch.seconds();
  };
  const double first_seconds = time_one_run();
  std::vector<double> times;
  for (const Stopwatch watch; times.empty() || watch.seconds() < request.seconds / 2;) times.push_back(time_one_run());

  print_line();
  print_steps(profile_for(request.seconds / 2, model, inputs));
  print_line();
  const double typical = median(times);
  print_line(fmt::format("median {}, fastest {}, of {} runs on {} {} with {}", format_seconds(typical),
                         format_seconds(times[0]), times.size(), model.threads(),
                         model.threads() == 1 ? "thread" : "threads", instruction_set()));
  print_line(fmt::format("load {}, first run {}", format_seconds(load_seconds), format_seconds(first_seconds)));
}

}  // namespace ortolan::cli
