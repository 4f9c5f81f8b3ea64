#include "inputs.h"

#include "files.h"
#include "formats/failure.h"
#include "formats/fit_picture.h"
#include "formats/fit_table.h"
#include "formats/json.h"
#include "formats/npy.h"
#include "formats/npz.h"

namespace ortolan::cli {
namespace {

constexpr std::array<std::string_view, 9> kExtensions{".npy", ".npz", ".pb",   ".json", ".csv",
                                                      ".tsv", ".jpg", ".jpeg", ".png"};

bool has(std::span<const Port> ports, const std::string& name) {
  return std::ranges::count(ports, name, &Port::name) > 0;
}

void fix_free_sizes(std::vector<Port>& ports, const std::map<std::string, int64_t>& sizes) {
  for (const auto& [name, size] : sizes) {
    bool is_used = false;
    for (Port& port : ports) {
      for (size_t axis = 0; port.dimensions && axis < port.dimensions->size(); ++axis) {
        Dimension& dimension = (*port.dimensions)[axis];
        if (dimension.size || (dimension.name != name && fmt::format("{}:{}", port.name, axis) != name)) continue;
        dimension.size = size;
        is_used = true;
      }
    }
    if (!is_used)
      fail("no input has a free axis named '{}'; `ortolan inspect` lists them, and INPUT:AXIS names any", name);
  }
}

/// By their names; or in order, if they have none but NumPy's own or are alone.
std::vector<Input> assign(std::vector<NamedTensor> arrays, std::span<const Port> ports) {
  std::vector<Input> inputs;
  std::vector<std::string> names;
  for (const auto& [name, tensor] : arrays) {
    if (has(ports, name)) inputs.push_back({name, tensor});
    names.push_back(name);
  }
  if (!inputs.empty()) return inputs;
  if (arrays.empty() || arrays.size() > ports.size() || (arrays.size() > 1 && names[0] != "arr_0"))
    fail("it has no array '{}', only '{}'", ports[0].name, fmt::join(names, "', '"));
  for (size_t index = 0; index < arrays.size(); ++index) inputs.push_back({ports[index].name, arrays[index].tensor});
  return inputs;
}

}  // namespace

bool may_be_input(const std::filesystem::path& file) {
  return std::ranges::count(kExtensions, extension_of(file)) > 0;
}

InputReader::InputReader(std::vector<Port> ports, const Request& request, std::function<std::vector<Shape>()> multiples)
    : ports_(std::move(ports)), request_(request), find_multiples_(std::move(multiples)) {}

InputReader::InputReader(const Model& model, const Request& request)
    : InputReader(model.inputs(), request, [model] { return model.size_multiples(); }) {
  fix_free_sizes(ports_, request.free_sizes);
}

const Shape& InputReader::multiples_of(const Port& port) {
  if (!find_multiples_) fail("a picture cannot stand for '{}'", port.name);
  if (multiples_.empty()) multiples_ = find_multiples_();
  return multiples_[std::ranges::find(ports_, port.name, &Port::name) - ports_.begin()];
}

std::pair<const Port*, std::string> InputReader::split(const std::string& argument) const {
  for (const Port& port : ports_) {
    if (argument.starts_with(port.name + "=")) return {&port, argument.substr(port.name.size() + 1)};
  }
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || std::filesystem::exists(argument)) return {nullptr, argument};
  constexpr size_t kMostListed = 50;
  std::string listing;
  for (const Port& port : std::span(ports_).first(std::min(ports_.size(), kMostListed)))
    listing += fmt::format("\n  '{}' {}", port.name, to_string(port));
  fail("the model has no '{}' to give a file for; it has{}", argument.substr(0, equals),
       listing.empty() ? " none" : listing);
}

std::vector<Input> InputReader::read(const std::vector<std::string>& arguments) {
  std::vector<Input> inputs;
  std::vector<Port> vacant = ports_;
  const auto add = [&](std::vector<Input> more) {
    for (Input& input : more) {
      if (std::erase_if(vacant, [&](const Port& port) { return port.name == input.name; }) == 0)
        fail("'{}' is given twice", input.name);
      inputs.push_back(std::move(input));
    }
  };
  for (const std::string& argument : arguments) {
    if (const auto [port, path] = split(argument); port != nullptr) add(read_file_for({port, 1}, path));
  }
  for (const std::string& argument : arguments) {
    if (split(argument).first != nullptr) continue;
    if (vacant.empty())
      fail("'{}' is one file too many: the model has no place left for it. For many files, give their folder",
           argument);
    add(read_file_for(vacant, argument));
  }
  const bool reads_inputs = static_cast<bool>(find_multiples_);
  if (reads_inputs && !inputs.empty() && request_.pictures != PictureOptions{} &&
      std::ranges::none_of(inputs, &Input::is_picture)) {
    fail("options such as --mean, --scale and --bgr apply to JPEG and PNG files, and '{}' is neither", inputs[0].file);
  }
  return inputs;
}

std::vector<Input> InputReader::read_file_for(std::span<const Port> ports, const std::string& path) {
  std::vector<Input> inputs = with_context(fmt::format("cannot use '{}'", path), [&] { return parse(ports, path); });
  for (Input& input : inputs) input.file = path;
  return inputs;
}

std::vector<Input> InputReader::parse(std::span<const Port> ports, const std::string& path) {
  const std::string bytes = read_file(path);
  const std::string extension = extension_of(path);
  if (bytes.empty() && extension != ".pb") fail("it has 0 bytes");
  if (is_npy(bytes)) return {{ports[0].name, read_npy(bytes)}};
  if (is_npz(bytes)) return assign(read_npz(bytes), ports);
  if (is_picture(bytes)) return {fit_picture(read_picture(bytes), ports[0], multiples_of(ports[0]), request_.pictures)};
  if (extension == ".pb") return assign({parse_onnx_value(std::as_bytes(std::span(bytes)), ports[0])}, ports);
  if (extension == ".json") return assign(read_json(bytes, ports), ports);
  if (extension == ".txt" && ports[0].type == DataType::String) return {fit_lines(bytes, ports[0])};
  if (extension == ".csv" || extension == ".tsv" || extension == ".txt")
    return fit_table(bytes, ports, request_.tables);
  fail("it is not a .npy, .npz, JPEG or PNG file, and its name does not end in .pb, .json or .csv");
}

std::vector<NamedTensor> tensors_of(const std::vector<Input>& inputs) {
  std::vector<NamedTensor> tensors;
  for (const Input& input : inputs) tensors.push_back({input.name, input.tensor});
  return tensors;
}

Table table_of(const std::vector<Input>& inputs) {
  Table table{.columns = {"name", "tensor", "file", "how"}, .shows_columns = false};
  for (const Input& input : inputs)
    table.rows.push_back({input.name, to_string(input.tensor), input.file, {input.how, input.how, Style::Faint}});
  return table;
}

std::vector<std::string> test_files_in(const std::filesystem::path& folder, std::string_view prefix) {
  std::vector<std::string> files;
  while (std::filesystem::exists(folder / fmt::format("{}{}.pb", prefix, files.size())))
    files.push_back(folder / fmt::format("{}{}.pb", prefix, files.size()));
  return files;
}

}  // namespace ortolan::cli
