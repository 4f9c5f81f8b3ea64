#include "commands.h"
#include "files.h"
#include "formats/failure.h"
#include "generate.h"
#include "plan_picture.h"
#include "programs.h"
#include "running.h"

namespace ortolan::cli {
namespace {

Cell shortened(const std::string& text) {
  constexpr size_t kLongest = 100;
  if (text.size() <= kLongest) return text;
  size_t end = kLongest;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // Not within a UTF-8 character.
  return {text, fmt::format("{}... ({})", text.substr(0, end), bytes_cell(std::ssize(text)).text)};
}

Fields fields_of(const Metadata& metadata, const std::string& path) {
  std::vector<std::string> opsets;
  for (const auto& [domain, version] : metadata.opsets)
    opsets.push_back(fmt::format("{} {}", domain.empty() ? "ai.onnx" : domain, version));
  const std::string version = metadata.producer_version.empty() ? "" : " " + metadata.producer_version;
  return {
      {"file", path},
      {"producer", shortened(metadata.producer + version)},
      {"graph", shortened(metadata.graph_name)},
      {"description", shortened(metadata.description)},
      {"IR version", metadata.ir_version},
      {"opsets", {metadata.opsets, fmt::format("{}", fmt::join(opsets, ", "))}},
      {"weights", bytes_cell(metadata.weight_bytes)},
      {"data files", {metadata.data_files, shortened(fmt::format("{}", fmt::join(metadata.data_files, ", "))).text}}};
}

Table custom_entries_of(const Metadata& metadata) {
  Table table{.columns = {"key", "value"}, .shows_columns = false};
  for (const auto& [key, value] : metadata.custom) table.rows.push_back({shortened(key), shortened(value)});
  return table;
}

/// Such as "height in multiples of 32".
std::string multiples_in_words(const Port& port, const Shape& multiples) {
  std::vector<std::string> needs;
  for (size_t axis = 0; port.dimensions && axis < multiples.size(); ++axis) {
    const Dimension& dimension = (*port.dimensions)[axis];
    if (multiples[axis] > 1)
      needs.push_back(fmt::format("{} in multiples of {}",
                                  dimension.is_named() ? dimension.name : fmt::format("axis {}", axis),
                                  multiples[axis]));
  }
  return fmt::format("{}", fmt::join(needs, ", "));
}

Table table_of(const std::vector<Port>& ports, const std::vector<Shape>& multiples = {}) {
  Table table{.columns = {"name", "tensor", "type", "shape", "multiples"}, .shows_columns = false};
  for (const Port& port : ports) {
    Json shape = port.dimensions ? Json::array() : Json();
    for (const Dimension& dimension : port.dimensions.value_or(std::vector<Dimension>()))
      shape.push_back(dimension.size ? Json(*dimension.size) : dimension.is_named() ? Json(dimension.name) : Json());
    const Shape own = multiples.empty() ? Shape() : multiples[table.rows.size()];
    table.rows.push_back({port.name,
                          shortened(to_string(port)),
                          {name_of(port.type), ""},
                          {shape, ""},
                          {std::vector(own.begin(), own.end()), multiples_in_words(port, own)}});
  }
  return table;
}

Table operators_of(const Metadata& metadata) {
  Table table{.columns = {"count", "operator"}, .shows_columns = false};
  for (const auto& [type, count] : metadata.operator_counts) table.rows.push_back({count, type});
  std::ranges::sort(table.rows, [](const auto& a, const auto& b) {
    return std::tie(b[0].value, a[1].text) < std::tie(a[0].value, b[1].text);
  });
  return table;
}

int64_t count_on_device(const std::vector<PlannedNode>& plan) {
  return std::ranges::count_if(plan, [](const PlannedNode& node) { return !node.device.is_cpu(); });
}

Table table_of(const std::vector<PlannedNode>& plan) {
  Table table{{"number", "device", "operators", "results", "reads", "node"}};
  const bool has_device = count_on_device(plan) > 0;
  for (const PlannedNode& node : plan) {
    const std::string place = node.device.is_cpu() ? "cpu" : "cuda";
    Json reads = node.inputs;
    std::vector<std::string> shown = node.inputs;
    for (const size_t source : node.sources) shown.push_back(reads.emplace_back(source).dump());
    table.rows.push_back({std::ssize(table.rows),
                          {place, has_device ? place : ""},
                          node.operators,
                          results_of(node),
                          {reads, fmt::format("{}", fmt::join(shown, ", "))},
                          {node.name, node.name, Style::Faint}});
  }
  return table;
}

/// Is counted in a run, since sizes may depend on data.
Fields work_of(const Model& model, Request request) {
  constexpr std::chrono::seconds kPatience(10);
  request.limits.timeout = kPatience;
  InputReader reader(model, request);
  Fields fields{{"nodes after rewriting", std::ssize(model.plan())}};
  if (!request.options.device.is_cpu()) fields.emplace_back("on the GPU", count_on_device(model.plan()));
  try {
    const std::vector<Input> inputs = run_on_files_or_examples(request, model, reader, {}).inputs;
    double operations = 0;
    for (const StepProfile& step : profile_once(request, model, tensors_of(inputs))) operations += step.flops;
    std::vector<std::string> shapes;
    for (const Input& input : inputs) shapes.push_back(input.name + to_string(input.tensor.shape()));
    fields.emplace_back("matrix arithmetic", operations_cell(operations));
    fields.emplace_back("for inputs", shortened(fmt::format("{}", fmt::join(shapes, ", "))));
  } catch (const std::runtime_error& error) {
    const std::string_view reason = error.what();
    fields.emplace_back("not counted", std::string(reason.substr(0, reason.find('\n'))));
  }
  return fields;
}

void print_program(Language language, const Request& request) {
  const Model model = load(request);
  InputReader reader(model, request);
  std::vector<Input> examples;
  try {
    examples = run_on_files_or_examples(request, model, reader, {}).inputs;
  } catch (const std::runtime_error& error) {
    for (const Port& port : reader.ports()) examples.push_back(generate(port, 1, reader.multiples_of(port)));
    print_warning(fmt::format("the program does not run as it is: {}", error.what()));
  }
  std::vector<std::string> notes;
  for (const Port& port : model.inputs()) {
    const std::string needs = multiples_in_words(port, reader.multiples_of(port));
    notes.push_back(
        fmt::format("Fill in {}, which is {}{}.", port.name, to_string(port), needs.empty() ? "" : ", with " + needs));
  }
  print_verbatim(program_for(language, request.model, model, examples, notes));
}

}  // namespace

Exit inspect(const Request& request) {
  if (request.code) {
    print_program(*request.code, request);
    return Exit::Success;
  }
  const Outline outline = read_outline(request.model);
  std::optional<Model> model;
  std::string refusal;
  try {
    model = load(request);
  } catch (const Error& error) {
    refusal = error.what();
  }

  Report report(request.as_json);
  report.add("Model", fields_of(outline.metadata, request.model));
  report.add("Metadata", custom_entries_of(outline.metadata));
  report.add("Inputs", table_of(outline.inputs, model ? model->size_multiples() : std::vector<Shape>()));
  report.add("Outputs", table_of(model ? model->outputs() : outline.outputs));
  report.add("Operators", operators_of(outline.metadata));
  if (model) {
    report.add("Work", work_of(*model, request));
    if (request.shows_plan) report.add("Plan", table_of(model->plan()));
    if (!request.plan_picture.empty())
      write_file(request.plan_picture, [&](std::ostream& out) { draw_plan(*model, out); });
  } else {
    report.add("Unsupported", refusal, [&](const Json&) { print_error(refusal); });
  }
  report.finish();
  return model ? Exit::Success : Exit::Failure;
}

}  // namespace ortolan::cli
