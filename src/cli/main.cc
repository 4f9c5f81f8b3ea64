// From the command line to a Request.
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "commands.h"
#include "files.h"
#include "formats/csv.h"
#include "inputs.h"
#include "terminal.h"

namespace ortolan::cli {
namespace {

/// An option whose values are words.
template <class Value, class Target>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Target& target,
                        const std::vector<std::pair<std::string, Value>>& choices, const std::string& description) {
  std::vector<std::string> words;
  for (const auto& [word, value] : choices) words.push_back(word);
  const auto choose = [&target, choices, words](const std::string& word) {
    target = choices[std::ranges::find(words, word) - words.begin()].second;
  };
  return command.add_option_function<std::string>(name, choose, description)
      ->check(CLI::IsMember(words))
      ->option_text(fmt::to_string(fmt::join(words, "|")));
}

/// An option that may be repeated, and takes one word each time.
template <class T>
CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<T>& target,
                      const std::string& description) {
  return command.add_option(name, target, description)->allow_extra_args(false);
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

void add_engine_options(CLI::App& command, Request& request) {
  const std::string group = "Engine";
  const auto set_device = [&](const std::string& name) {
    try {
      request.options.device = device_named(name);
    } catch (const Error& error) {
      throw CLI::ValidationError("--device", error.what());
    }
  };
  command.add_option_function<std::string>("--device", set_device, "Where to run; cuda has not been tried on a GPU")
      ->option_text("cpu|cuda[:N]")
      ->group(group);
  command.add_option("-t,--threads", request.options.threads, "Threads to use; all cores by default")
      ->option_text("N")
      ->group(group);
  add_choice<Precision>(command, "--precision", request.options.precision,
                        {{"float32", Precision::Float32}, {"bfloat16", Precision::BFloat16}},
                        "What large products round their operands to")
      ->group(group);
  command.add_flag_callback(
             "--no-rewrite", [&] { request.options.rewrite = false; }, "Run every node as written")
      ->group(group);
  const auto set_timeout = [&](double seconds) { request.limits.timeout = std::chrono::duration<double>(seconds); };
  command.add_option_function<double>("--timeout", set_timeout, "End a run that takes longer")
      ->check(CLI::PositiveNumber)
      ->option_text("SECONDS")
      ->group(group);
  const auto set_memory = [&](size_t bytes) { request.limits.memory_limit = bytes; };
  command.add_option_function<size_t>("--memory-limit", set_memory, "Refuse a run that needs more, such as 512MB")
      ->transform(CLI::AsSizeValue(false))
      ->option_text("SIZE")
      ->group(group);
}

void add_picture_options(CLI::App& command, PictureOptions& options) {
  using enum PictureOptions::Fit;
  const std::string group = "Pictures";
  add_choice<PictureOptions::Fit>(command, "--fit", options.fit,
                                  {{"stretch", Stretch}, {"letterbox", Letterbox}, {"crop", Crop}},
                                  "How it gets the input's size; stretch by default")
      ->group(group);
  command.add_option("--fill", options.fill, "The grey of a letterbox's bars; 114 by default")
      ->check(CLI::Range(0, 255))
      ->option_text("0-255")
      ->group(group);
  command.add_option("--crop-share", options.crop_share, "How much of the shorter side a crop keeps, such as 0.875")
      ->check(CLI::Range(0.01, 1.0))
      ->option_text("N")
      ->group(group);
  command.add_flag("--bgr", options.is_bgr, "Blue first, as OpenCV has it")->group(group);
  command.add_option("--scale", options.scale, "The value of white; 1 for reals and 255 for integers by default")
      ->check(CLI::PositiveNumber)
      ->option_text("N")
      ->group(group);
  add_list(command, "--mean", options.mean, "Then subtracted, such as 0.485,0.456,0.406")
      ->delimiter(',')
      ->option_text("N,...")
      ->group(group);
  add_list(command, "--std", options.deviation, "Then divided by, such as 0.229,0.224,0.225")
      ->delimiter(',')
      ->option_text("N,...")
      ->group(group);
}

void add_table_options(CLI::App& command, TableOptions& options) {
  const std::string group = "CSV";
  add_list(command, "--columns", options.columns, "The columns that make the input, in order")
      ->delimiter(',')
      ->option_text("NAME,...")
      ->group(group);
  command.add_flag("--header,!--no-header", options.has_header, "Whether there is one, if that is in doubt")
      ->group(group);
  add_choice<char>(command, "--separator", options.separator,
                   {{",", ','}, {";", ';'}, {"tab", '\t'}, {"none", kNoSeparator}},
                   "Between cells, if it is guessed wrong")
      ->group(group);
  add_choice<char>(command, "--decimal", options.decimal_mark, {{".", '.'}, {",", ','}},
                   "The decimal mark, if that is in doubt")
      ->group(group);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "ortolan " + std::string(version()));
    app_.require_subcommand(0, 1);
    app_.footer(
        "`ortolan COMMAND --help` says more.\nExit status: 0 success, 1 failure, 2 wrong usage, 3 check found a "
        "difference or NaN.");
    add_inspect();
    add_run();
    add_check();
    add_bench();
  }

  Exit obey(std::span<char*> arguments) {
    // All after "--" is the program's, which the parser must not see: it would split "[a,b]" and drop "{}".
    const auto is_separator = [](std::string_view argument) { return argument == "--"; };
    const bool is_exec = arguments.size() > 1 && std::string_view(arguments[1]) == "exec";
    const auto separator = is_exec ? std::ranges::find_if(arguments, is_separator) : arguments.end();
    add_exec({separator == arguments.end() ? separator : separator + 1, arguments.end()});
    try {
      app_.parse(static_cast<int>(separator - arguments.begin()), arguments.data());
    } catch (const CLI::ParseError& error) {
      if (app_.exit(error) == 0) return Exit::Success;
      if (app_.get_subcommands().empty()) print_error("the commands are inspect, run, check, bench and exec");
      return Exit::WrongUsage;
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw std::runtime_error("cannot write the report");
    if (app_.get_subcommands().empty()) std::cerr << app_.help();
    return exit_;
  }

 private:
  CLI::App& add_command(const std::string& name, const std::string& description, Exit (*action)(const Request&),
                        const std::string& examples) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command.add_option("MODEL", request_.model, "An ONNX file")->required()->type_name("");
    command.add_flag("--json", request_.as_json, "Print the report as JSON");
    command
        .add_option_function<std::vector<std::string>>(
            "--dim", [this](const auto& settings) { set_free_sizes(request_, settings); },
            "The size of a free axis, for pictures and generated inputs")
        ->allow_extra_args(false)
        ->option_text("NAME=SIZE");
    command.footer("Examples:\n" + examples);
    command.callback([this, action] { exit_ = action(request_); });
    return command;
  }

  void add_running_options(CLI::App& command) {
    command
        .add_option("INPUT", request_.inputs,
                    "A .npy, .npz, .pb, JSON, CSV, JPEG or PNG file; in order, or as NAME=FILE")
        ->type_name("");
    add_list(command, "--fetch", request_.fetched, "An output or any inner value, in place of all outputs")
        ->option_text("NAME");
    add_picture_options(command, request_.pictures);
    add_table_options(command, request_.tables);
    add_engine_options(command, request_);
  }

  void add_inspect() {
    CLI::App& command =
        add_command("inspect", "Show what a model takes, gives and does", inspect,
                    "ortolan inspect model.onnx --picture plan.svg\nortolan inspect model.onnx --code cpp > main.cc");
    command.add_flag("--plan", request_.shows_plan, "Also list the nodes after rewriting");
    command.add_option("--picture", request_.plan_picture, "Draw them")
        ->option_text("FILE.svg")
        ->check([](const std::string& path) {
          return extension_of(path) == ".svg" ? "" : "the picture is an SVG, so its name must end in .svg";
        });
    add_choice<Language>(command, "--code", request_.code, {{"cpp", Language::Cpp}, {"python", Language::Python}},
                         "Print only a program that runs this model")
        ->excludes("--json", "--plan", "--picture");
    add_engine_options(command, request_);
  }

  void add_run() {
    using enum FileFormat;
    CLI::App& command = add_command("run", "Run a model on files, or on each file in a folder", run,
                                    "ortolan run resnet.onnx photos/ --fit crop --labels classes.txt\n"
                                    "ortolan run forest.onnx table.csv -o scores --format csv");
    CLI::Option* folder =
        command.add_option("-o,--output", request_.output_folder, "Save each output there")->option_text("FOLDER");
    folder->check([](const std::string& path) {
      return may_be_input(path) ? "it names a folder, for a file of each output; --format sets their kind" : "";
    });
    add_choice<FileFormat>(command, "--format", request_.output_format, {{"npy", Npy}, {"json", Json}, {"csv", Csv}},
                           "Of the saved files; npy by default")
        ->needs(folder);
    command.add_option("--labels", request_.labels, "The names of the classes, one on each line")->option_text("FILE");
    add_running_options(command);
  }

  void add_check() {
    CLI::App& command =
        add_command("check", "Find the first node that differs or yields NaN", check,
                    "ortolan check model.onnx (against the plain graph, on generated inputs)\n"
                    "ortolan check model.onnx inputs.npz --expect outputs.npz\nortolan check onnx_test_folder/");
    add_list(command, "--expect", request_.expected,
             "Saved outputs or inner values: a file, NAME=FILE, or a folder from run -o")
        ->option_text("FILE");
    command.add_option("--tolerance", request_.tolerance, "The relative error allowed; 0.005 for float32")
        ->check(CLI::NonNegativeNumber)
        ->option_text("N");
    add_running_options(command);
  }

  void add_bench() {
    CLI::App& command = add_command("bench", "Time a model and each of its steps", bench,
                                    "ortolan bench model.onnx --dim batch=8 (inputs without a file are generated)\n"
                                    "ortolan bench model.onnx --against libonnxruntime.so");
    command.add_option("--seconds", request_.seconds, "How long to measure; 2 by default")
        ->check(CLI::Range(0.0, 3600.0))
        ->option_text("N");
    command.add_option("--callers", request_.callers, "How many threads run the model at once")
        ->check(CLI::Range(1, 256))
        ->option_text("N");
    command.add_option("--trace", request_.trace, "Write a Chrome trace of one run")->option_text("FILE.json");
    command.add_option("--against", request_.peer, "Race a real ONNX Runtime library")->option_text("LIBRARY");
    add_running_options(command);
  }

  void add_exec(const std::vector<std::string>& program) {
    CLI::App* command = app_.add_subcommand("exec", "Run a program that was written for ONNX Runtime");
    const CLI::Option* reports = command->add_flag("--report", "Print a line for each model that Ortolan runs");
    command->footer("Examples:\nortolan exec -- python app.py");
    command->allow_extras()->callback([=] {
      if (program.empty() || !command->remaining().empty())
        throw CLI::ValidationError("exec", "the usage is: ortolan exec [--report] -- COMMAND...");
      exec(program, reports->count() > 0);
    });
  }

  CLI::App app_{"Runs ONNX models.", "ortolan"};
  Request request_;
  Exit exit_ = Exit::WrongUsage;
};

}  // namespace
}  // namespace ortolan::cli

int main(int count, char** arguments) {
  using namespace ortolan::cli;
  try {
    return static_cast<int>(CommandLine().obey({arguments, arguments + count}));
  } catch (const std::exception& error) {
    print_error(error.what());
    return static_cast<int>(Exit::Failure);
  }
}
