#include "inputs.h"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "fit_picture.h"
#include "npy.h"
#include "terminal.h"

namespace ortolan::cli {
namespace {

std::string read_file(const std::string& path) {
  if (std::filesystem::is_directory(path)) throw std::runtime_error("it is a folder, not a file");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(std::generic_category().message(errno));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

NamedTensor read_input(const Port& port, const std::string& path, const Normalization& normalization) {
  try {
    const std::string bytes = read_file(path);
    if (is_npy(bytes)) {
      const Tensor tensor = read_npy(bytes);
      print_line(fmt::format("{}: {} from {}", port.name, to_string(tensor), path));
      return {port.name, tensor};
    }
    if (!is_picture(bytes))
      throw std::runtime_error(bytes.empty() ? "it has 0 bytes" : "it is not a .npy, JPEG or PNG file");
    const auto [tensor, what_was_done] = fit_picture(read_picture(bytes), port, normalization);
    print_line(fmt::format("{}: {} from {} ({})", port.name, to_string(tensor), path, what_was_done));
    return {port.name, tensor};
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot use '{}': {}", path, error.what()));
  }
}

}  // namespace

std::vector<NamedTensor> read_inputs(const Model& model, const Request& request) {
  const std::vector<Port>& ports = model.inputs();
  std::vector<std::string> files(ports.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : request.inputs) {
    const auto named =
        std::ranges::find_if(ports, [&](const Port& port) { return argument.starts_with(port.name + "="); });
    if (named != ports.end()) {
      std::string& file = files[named - ports.begin()];
      if (!file.empty()) throw std::runtime_error(fmt::format("input '{}' is given twice", named->name));
      file = argument.substr(named->name.size() + 1);
    } else if (const size_t equals = argument.find('=');
               equals != std::string::npos && !std::filesystem::exists(argument)) {
      std::string message = fmt::format("there is no input '{}'; the model takes", argument.substr(0, equals));
      for (const Port& port : ports) message += fmt::format("\n  '{}' {}", port.name, to_string(port));
      throw std::runtime_error(ports.empty() ? message + " none" : message);
    } else {
      unnamed.push_back(argument);
    }
  }
  for (const std::string& file : unnamed) {
    const auto vacant = std::ranges::find(files, "");
    if (vacant == files.end())
      throw std::runtime_error(
          fmt::format("there are {} files for the model's {} inputs", request.inputs.size(), ports.size()));
    *vacant = file;
  }

  std::vector<NamedTensor> inputs;
  for (size_t index = 0; index < ports.size(); ++index) {
    if (!files[index].empty()) inputs.push_back(read_input(ports[index], files[index], request.normalization));
  }
  return inputs;
}

}  // namespace ortolan::cli
