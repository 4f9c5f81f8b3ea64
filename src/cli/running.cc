#include "running.h"

#include "formats/failure.h"
#include "generate.h"
#include "timing.h"

namespace ortolan::cli {

Model load(const Request& request) {
  show_progress("loading");
  Model model(request.model, request.options);
  for (const std::string& warning : model.metadata().warnings) print_warning(warning);
  return model;
}

Outputs run_once(const Request& request, const Model& model, const std::vector<NamedTensor>& inputs,
                 const std::vector<std::string>& wanted) {
  std::vector<std::string> warnings;
  RunOptions options = request.limits;
  options.warnings = &warnings;
  Outputs outputs = model.run(inputs, wanted, options);
  for (const std::string& warning : warnings) print_warning(warning);
  return outputs;
}

FirstRun run_on_files_or_examples(const Request& request, const Model& model, InputReader& reader,
                                  const std::vector<std::string>& files) {
  constexpr std::array<int64_t, 4> kLengths{64, 512, 1,
                                            16000};  // A sentence, a window of sound, a token, a second of sound.
  show_progress("running");
  const std::vector<Input> given = reader.read(files);
  std::string first_error;
  for (const int64_t length : kLengths) {
    std::vector<Input> inputs = given;
    for (const Port& port : reader.ports()) {
      if (std::ranges::count(given, port.name, &Input::name) == 0)
        inputs.push_back(generate(port, length, reader.multiples_of(port)));
    }
    // So many tokens would take a transformer minutes.
    const auto is_many_integers = [](const Input& input) {
      return input.tensor.type() == DataType::Int64 && input.tensor.element_count() > 1;
    };
    if (length == kLengths.back() && std::ranges::any_of(inputs, is_many_integers)) break;
    try {
      return {inputs, seconds_for([&] { run_once(request, model, tensors_of(inputs), request.fetched); })};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Computation || inputs.size() == given.size()) throw;
      if (first_error.empty()) first_error = error.what();
    }
  }
  fail("generated inputs do not suit the model; set their sizes with --dim, or give files\n{}", first_error);
}

std::vector<StepProfile> profile_once(const Request& request, const Model& model,
                                      const std::vector<NamedTensor>& inputs) {
  std::vector<StepProfile> steps;
  RunOptions options = request.limits;
  options.profile = &steps;
  model.run(inputs, request.fetched, options);
  return steps;
}

}  // namespace ortolan::cli
