#include <CLI/CLI.hpp>
#include <charconv>

#include "commands.h"
#include "terminal.h"

namespace ortolan::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

CLI::App* add_command(CLI::App& app, const std::string& name, const std::string& description, Request& request,
                      void (*action)(const Request&)) {
  CLI::App* command = app.add_subcommand(name, description);
  command->add_option("MODEL", request.model, "An ONNX file")->required();
  command->callback([&request, action] { action(request); });
  return command;
}

void add_running_options(CLI::App& command, Request& request) {
  command.add_option("INPUT", request.inputs, "A .npy, JPEG or PNG file for each input, in order or as NAME=FILE");
  command.add_option("-t,--threads", request.options.threads, "Threads to use; all cores by default");
  command
      .add_option_function<std::string>(
          "--precision", [&](const std::string& name) { request.options.precision = precision_named(name); },
          "What large products round their operands to")
      ->check(CLI::IsMember({"float32", "bfloat16"}));
  command
      .add_option_function<double>(
          "--timeout", [&](double seconds) { request.limits.timeout = std::chrono::duration<double>(seconds); },
          "End a run that takes more seconds than this")
      ->check(CLI::PositiveNumber);
  command
      .add_option_function<size_t>(
          "--memory-limit", [&](size_t bytes) { request.limits.memory_limit = bytes; },
          "Refuse a run that needs more memory than this, such as 512MB")
      ->transform(CLI::AsSizeValue(false));
  command.add_flag_callback("--no-rewrite", [&] { request.options.rewrite = false; }, "Run every node as written");
  command
      .add_option("--mean", request.normalization.mean, "Subtracted from pixels of 0 to 1, such as 0.485,0.456,0.406")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--std", request.normalization.deviation, "Then divides them, such as 0.229,0.224,0.225")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void set_free_sizes(Request& request, const std::vector<std::string>& settings) {
  for (const std::string& setting : settings) {
    const size_t equals = setting.rfind('=');
    const char* end = setting.data() + setting.size();
    int64_t size = -1;
    const bool is_number =
        equals != std::string::npos && std::from_chars(setting.data() + equals + 1, end, size).ptr == end;
    if (!is_number || size < 0) throw CLI::ValidationError("--dim", "'" + setting + "' must look like batch=4");
    request.free_sizes[setting.substr(0, equals)] = size;
  }
}

void add_exec_command(CLI::App& app, const std::vector<std::string>& program) {
  CLI::App* command = app.add_subcommand("exec", "Run a program that was written for ONNX Runtime: exec -- COMMAND...");
  const CLI::Option* reports = command->add_flag("--report", "Print a line for each model that Ortolan runs");
  command->allow_extras()->callback([=] {
    if (program.empty() || !command->remaining().empty())
      throw CLI::ValidationError("exec", "the usage is: ortolan exec [--report] -- COMMAND...");
    exec(program, reports->count() > 0);
  });
}

int run_command_line(int count, char** arguments) {
  CLI::App app("Runs ONNX models.", "ortolan");
  app.set_version_flag("--version", "ortolan " + std::string(version()));
  app.require_subcommand(0, 1);
  Request request;

  add_command(app, "inspect", "Show a model's inputs, outputs, metadata and operators", request, inspect);

  CLI::App* run_command = add_command(app, "run", "Run a model on files and summarise its outputs", request, run);
  add_running_options(*run_command, request);
  run_command->add_option("-o,--output", request.output_folder, "Also save each output as a .npy file in this folder");

  CLI::App* bench_command = add_command(
      app, "bench", "Time a model and each of its steps; inputs without a file are generated", request, bench);
  add_running_options(*bench_command, request);
  bench_command->add_option("--seconds", request.seconds, "How long to measure")
      ->check(CLI::Range(0.0, 3600.0))
      ->capture_default_str();
  bench_command
      ->add_option_function<std::vector<std::string>>(
          "--dim", [&](const auto& settings) { set_free_sizes(request, settings); },
          "The size of a free axis, as NAME=SIZE; 1 by default")
      ->allow_extra_args(false);

  // All after "--" is the program's, which the parser must not see: it would split "[a,b]" and drop "{}".
  const auto is_separator = [](std::string_view argument) { return argument == "--"; };
  const bool is_exec = count > 1 && std::string_view(arguments[1]) == "exec";
  char** const end = arguments + count;
  char** const separator = is_exec ? std::find_if(arguments, end, is_separator) : end;
  add_exec_command(app, {std::min(separator + 1, end), end});

  try {
    app.parse(static_cast<int>(separator - arguments), arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw std::runtime_error("cannot write the report");
  if (!app.get_subcommands().empty()) return 0;
  std::cerr << app.help();
  return kWrongUsage;
}

}  // namespace

Model load(const Request& request) {
  Model model(request.model, request.options);
  for (const std::string& warning : model.metadata().warnings) print_error("warning: " + warning);
  return model;
}

Outputs run_once(const Request& request, const Model& model, const std::vector<NamedTensor>& inputs) {
  std::vector<std::string> warnings;
  RunOptions options = request.limits;
  options.warnings = &warnings;
  Outputs outputs = model.run(inputs, {}, options);
  for (const std::string& warning : warnings) print_error("warning: " + warning);
  return outputs;
}

}  // namespace ortolan::cli

int main(int count, char** arguments) {
  try {
    return ortolan::cli::run_command_line(count, arguments);
  } catch (const std::exception& error) {
    ortolan::cli::print_error(error.what());
    return ortolan::cli::kFailed;
  }
}
