#include "commands.h"
#include "files.h"
#include "formats/failure.h"
#include "inputs.h"
#include "running.h"
#include "saving.h"
#include "tracing.h"

namespace ortolan::cli {
namespace {

namespace fs = std::filesystem;

/// Files of inputs, and of what they should give. Without the latter, the plain graph decides.
struct Case {
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
};

Case case_in(const fs::path& folder) {
  return {folder.filename(), test_files_in(folder, "input_"), test_files_in(folder, "output_")};
}

/// As NAME=FILE, from a folder that `ortolan run` has saved into.
std::vector<std::string> saved_outputs_in(const fs::path& folder, const std::vector<Port>& ports) {
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  const std::vector<std::string> stems = file_stems_for(names);
  std::vector<std::string> arguments;
  for (const fs::path& file : list_folder(folder)) {
    const auto stem = std::ranges::find(stems, file.stem().string());
    if (stem == stems.end() || !may_be_input(file)) continue;
    if (extension_of(file) == ".csv" && ports[stem - stems.begin()].type == DataType::Sequence) {
      print_warning(fmt::format("'{}' is not compared, since only JSON holds a sequence as it is", file.string()));
      continue;
    }
    arguments.push_back(names[stem - stems.begin()] + "=" + file.string());
  }
  if (arguments.empty())
    fail("the folder '{}' has no file that is named after an output, such as '{}.npy'", folder.string(), stems[0]);
  return arguments;
}

/// Turns an ONNX test folder in the model's place into its model, and its sets of data as inputs.
Request with_test_folder_opened(Request request) {
  const fs::path folder = request.model;
  if (!fs::is_directory(folder)) return request;
  std::vector<fs::path> models;
  for (const fs::path& entry : list_folder(folder)) {
    if (extension_of(entry) == ".onnx") models.push_back(entry);
    if (!test_files_in(entry, "output_").empty()) request.inputs.push_back(entry);
  }
  if (models.size() != 1 || request.inputs.empty())
    fail("'{}' is not an ONNX test folder, which has one .onnx file and folders such as test_data_set_0",
         request.model);
  request.model = models[0];
  return request;
}

/// What the model's coarsest arithmetic allows.
double usual_tolerance(const Model& model) {
  constexpr double kFloat32 = 5e-3;
  constexpr double kNarrowFloats = 5e-2;
  constexpr double kQuantised = 0.25;
  const auto is_quantised = [](const auto& entry) {
    return entry.first.find("Quant") != std::string::npos || entry.first.find("QLinear") != std::string::npos ||
           entry.first.ends_with("NBits");
  };
  const auto is_narrow = [](const Port& port) {
    return port.type == DataType::Float16 || port.type == DataType::BFloat16;
  };
  if (std::ranges::any_of(model.metadata().operator_counts, is_quantised)) return kQuantised;
  const bool rounds = model.precision() == Precision::BFloat16 || std::ranges::any_of(model.outputs(), is_narrow);
  return rounds ? kNarrowFloats : kFloat32;
}

bool draws_random_numbers(const Model& model) {
  const auto is_random = [](const auto& entry) {
    return entry.first.starts_with("Random") || entry.first == "Bernoulli" || entry.first == "Multinomial";
  };
  return std::ranges::any_of(model.metadata().operator_counts, is_random);
}

class Check {
 public:
  explicit Check(const Request& request)
      : request_(request),
        model_(load(request)),
        outline_(read_outline(request.model)),
        tolerance_(request.tolerance.value_or(usual_tolerance(model_))),
        reader_(model_, request),
        report_(request.as_json) {}

  Exit go() {
    const std::vector<Case> cases = list_cases();
    for (const Case& each : cases) {
      const std::vector<Input> inputs = run_on_files_or_examples(request_, model_, reader_, each.inputs).inputs;
      show_progress("checking");
      if (&each == cases.data()) report_.add("Inputs", table_of(inputs));
      check(each, tensors_of(inputs));
    }
    report_.add("Values", values_);
    report_.add("Causes", causes_);
    const bool passes = causes_.rows.empty();
    report_.add("Verdict",
                Fields{{"against", std::string(cases[0].expected.empty() ? "the plain graph" : "saved outputs")},
                       {"tolerance", {tolerance_, fmt::format("{:g}", tolerance_)}},
                       {"passes", {passes, passes ? "yes" : "no", passes ? Style::Good : Style::Bad}}});
    report_.finish();
    return passes ? Exit::Success : Exit::ResultsDiffer;
  }

 private:
  /// The outputs, and then every inner value.
  std::vector<Port> fetchable() const {
    std::vector<Port> ports = model_.outputs();
    for (const WrittenNode& node : outline_.nodes) {
      for (const std::string& name : node.outputs) {
        if (std::ranges::count(model_.outputs(), name, &Port::name) == 0) ports.push_back({name, DataType::Float64});
      }
    }
    return ports;
  }

  std::vector<Case> list_cases() const {
    std::vector<Case> cases;
    for (const std::string& argument : request_.inputs) {
      if (fs::is_directory(argument) && !test_files_in(argument, "output_").empty()) cases.push_back(case_in(argument));
    }
    if (!cases.empty()) return cases;
    const bool is_folder = request_.expected.size() == 1 && fs::is_directory(request_.expected[0]);
    return {{"", request_.inputs, is_folder ? saved_outputs_in(request_.expected[0], fetchable()) : request_.expected}};
  }

  // Only in their first runs do two models with one seed draw the same numbers.
  Model rewritten() const { return draws_random_numbers(model_) ? Model(request_.model, request_.options) : model_; }

  Model plain() {
    Options options = request_.options;
    options.rewrite = false;
    options.device = {};
    if (!plain_ || draws_random_numbers(model_)) plain_.emplace(request_.model, options);
    return *plain_;
  }

  /// In the graph's order.
  std::vector<NamedTensor> references(const Case& each, const std::vector<NamedTensor>& inputs, const Tracer& tracer) {
    std::vector<NamedTensor> wanted;
    if (each.expected.empty()) {
      std::ranges::copy(run_once(request_, plain(), inputs, request_.fetched), std::back_inserter(wanted));
    } else {
      wanted = tensors_of(InputReader(fetchable(), request_).read(each.expected));
    }
    std::ranges::sort(wanted, std::less(), [&](const NamedTensor& value) { return tracer.producer_of(value.name); });
    return wanted;
  }

  void check(const Case& each, const std::vector<NamedTensor>& inputs) {
    const Tracer tracer(request_, outline_, inputs);
    const std::vector<NamedTensor> wanted = references(each, inputs, tracer);
    std::vector<std::string> names;
    for (const NamedTensor& value : wanted) names.push_back(value.name);
    const Outputs got = run_once(request_, rewritten(), inputs, names);

    std::optional<Culprit> culprit;
    for (size_t index = 0; index < wanted.size(); ++index) {
      const auto& [name, reference] = wanted[index];
      const Difference difference = compare(got[index], reference);
      const bool is_nan = has_nan(got[index]) && (each.expected.empty() || !has_nan(reference));
      const bool fails = is_nan || difference.error > tolerance_;
      const std::string result = is_nan ? "has NaN" : fails ? "differs" : "agrees";
      values_.rows.push_back({each.name,
                              name,
                              to_string(got[index]),
                              {difference.error, fmt::format("{:.1e}", difference.error)},
                              {result, result, fails ? Style::Bad : Style::Good},
                              {difference.where, fails ? difference.where : ""}});
      if (fails && !culprit) culprit = explain(tracer, inputs, {name, got[index]});
    }
    if (!culprit) return;
    const WrittenNode* node = culprit->node;
    causes_.rows.push_back({each.name, node != nullptr ? node->name : "", node != nullptr ? node->type : "",
                            culprit->value, culprit->evidence});
  }

  Culprit explain(const Tracer& tracer, const std::vector<NamedTensor>& inputs, const NamedTensor& bad) {
    const Tensor as_written = run_once(request_, plain(), inputs, {bad.name})[0];
    if (compare(bad.tensor, as_written).error > tolerance_)
      return tracer.first_difference(rewritten(), plain(), bad.name, tolerance_);
    if (has_nan(as_written)) return tracer.origin_of_nan(plain(), bad.name);
    return {tracer.producer_of(bad.name), bad.name,
            "the first saved value to differ; the plain graph gives the same, so compare the inputs first"};
  }

  const Request& request_;
  Model model_;
  std::optional<Model> plain_;
  Outline outline_;
  double tolerance_;
  InputReader reader_;
  Report report_;
  Table values_{{"case", "name", "tensor", "error", "result", "worst"}};
  Table causes_{{"case", "node", "operator", "value", "evidence"}};
};

}  // namespace

Exit check(const Request& request) {
  Request opened = with_test_folder_opened(request);
  opened.options.seed = 0;
  return Check(opened).go();
}

}  // namespace ortolan::cli
