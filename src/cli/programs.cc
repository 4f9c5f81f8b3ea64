#include "programs.h"

#include "formats/failure.h"
#include "formats/json.h"
#include "report.h"

namespace ortolan::cli {
namespace {

/// Only what cannot end a comment, or carry it on to the next line.
std::string comment(std::string_view text) {
  std::string shown = printable(text);
  std::ranges::replace(shown, '\\', '/');
  return shown;
}

/// What a program fills a tensor with. The integers of an example are known to work.
std::string filler_for(const Tensor& example) {
  if (example.type() == DataType::String) return "\"1\"";
  const bool is_wide_integer = example.type() == DataType::Int64 || example.type() == DataType::Int32;
  return is_wide_integer && example.element_count() > 0 ? flat_json_of(example, 1)[0].dump() : "1";
}

std::string cpp_string(std::string_view text) {
  std::string literal = "\"";
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    const bool is_plain = std::isprint(code) != 0 && character != '"' && character != '\\' && character != '?';
    literal += is_plain ? std::string(1, character) : fmt::format("\\{:03o}", code);
  }
  return literal + '"';
}

/// Empty for the types that are made by a cast.
std::string cpp_type(DataType type) {
  if (type == DataType::Float32) return "float";
  if (type == DataType::Float64) return "double";
  if (type == DataType::String) return "std::string";
  const bool is_integer = type < DataType::BFloat16 && name_of(type).find("int") != std::string_view::npos;
  return is_integer ? fmt::format("{}_t", name_of(type)) : "";
}

std::string cpp_enumerator(DataType type) {
  if (type == DataType::Bool) return "ortolan::DataType::Bool";
  if (type == DataType::Float16) return "ortolan::DataType::Float16";
  if (type == DataType::BFloat16) return "ortolan::DataType::BFloat16";
  return fmt::format("ortolan::DataType{{{}}}", static_cast<int>(type));
}

std::string cpp_vector(const Tensor& tensor, const std::string& name) {
  const std::string type = cpp_type(tensor.type());
  const std::string count = tensor.rank() == 0 ? "1" : fmt::format("{}", fmt::join(tensor.shape(), " * "));
  return fmt::format("std::vector<{}>{}({}, {})", type.empty() ? "float" : type, name, count, filler_for(tensor));
}

std::string cpp_shape(const Tensor& tensor) {
  return fmt::format("{{{}}}", fmt::join(tensor.shape(), ", "));
}

std::string cpp_tensor(const Tensor& tensor) {
  if (tensor.type() == DataType::Sequence)
    return fmt::format("ortolan::Tensor::sequence({{{}}})", cpp_tensor(tensor.items()[0]));
  if (tensor.type() == DataType::Map)
    return fmt::format("ortolan::Tensor::map({}, {})", cpp_tensor(tensor.items()[0]), cpp_tensor(tensor.items()[1]));
  const std::string made = fmt::format("ortolan::Tensor({}, {})", cpp_shape(tensor), cpp_vector(tensor, ""));
  return cpp_type(tensor.type()).empty() ? fmt::format("{}.cast({})", made, cpp_enumerator(tensor.type())) : made;
}

std::string cpp_program(const std::string& path, const Model& model, const std::vector<Input>& examples,
                        const std::vector<std::string>& notes) {
  std::string inputs;
  std::string feeds;
  for (size_t index = 0; index < examples.size(); ++index) {
    const Tensor& tensor = examples[index].tensor;
    std::string fed = fmt::format("input_{}", index);
    inputs += fmt::format("    // {}\n", comment(notes[index]));
    if (cpp_type(tensor.type()).empty()) {
      inputs += fmt::format("    const ortolan::Tensor {} = {};\n\n", fed, cpp_tensor(tensor));
    } else {
      inputs += fmt::format("    const {};\n\n", cpp_vector(tensor, " " + fed));
      fed = fmt::format("ortolan::Tensor::view({}, {})", cpp_shape(tensor), fed);
    }
    feeds += fmt::format("        {{{}, {}}},\n", cpp_string(examples[index].name), fed);
  }
  std::string reading;
  const Port& first = model.outputs().at(0);
  if (const std::string type = cpp_type(first.type); !type.empty() && !first.is_optional) {
    reading = fmt::format(
        "\n    const std::span<const {0}> values = outputs[{1}].values<{0}>();\n"
        "    if (!values.empty()) std::cout << \"first value: \" << {2}values[0] << \"\\n\";\n",
        type, cpp_string(first.name), size_of(first.type) == 1 ? "+" : "");
  }
  return fmt::format(R"(#include <ortolan/ortolan.h>

#include <iostream>
#include <vector>

int main() {{
  try {{
    const ortolan::Model model({});

{}    const ortolan::Outputs outputs = model.run({{
{}    }});
    for (const auto& [name, tensor] : outputs) std::cout << name << ": " << to_string(tensor) << "\n";
{}  }} catch (const ortolan::Error& error) {{
    std::cerr << error.what() << "\n";
    return 1;
  }}
}}
)",
                     cpp_string(path), inputs, feeds, reading);
}

std::string python_value(const Tensor& tensor) {
  if (tensor.type() == DataType::Sequence) return fmt::format("[{}]", python_value(tensor.items()[0]));
  if (tensor.type() == DataType::Map)
    return fmt::format("{{{}: {}}}", filler_for(tensor.items()[0]), filler_for(tensor.items()[1]));
  const std::string shape = to_string(tensor.shape());
  if (tensor.type() == DataType::String) return fmt::format("np.full({}, \"1\", dtype=object)", shape);
  if (tensor.type() == DataType::Bool) return fmt::format("np.ones({}, dtype=bool)", shape);
  return fmt::format("np.full({}, {}, dtype={}.{})", shape, filler_for(tensor),
                     tensor.type() >= DataType::BFloat16 ? "ml_dtypes" : "np", name_of(tensor.type()));
}

std::string python_program(const std::string& path, const std::vector<Input>& examples,
                           const std::vector<std::string>& notes) {
  std::string feeds;
  bool has_other_dtypes = false;
  for (size_t index = 0; index < examples.size(); ++index) {
    const std::string value = python_value(examples[index].tensor);
    has_other_dtypes |= value.find("ml_dtypes") != std::string::npos;
    feeds += fmt::format("    # {}\n    {}: {},\n", comment(notes[index]), to_text(examples[index].name), value);
  }
  return fmt::format(R"({}import numpy as np
import ortolan as ort

session = ort.InferenceSession({})
inputs = {{
{}}}
outputs = session.run(None, inputs)
for port, value in zip(session.get_outputs(), outputs):
    print(port.name, port.type, getattr(value, "shape", value))
)",
                     has_other_dtypes ? "import ml_dtypes\n" : "", to_text(path), feeds);
}

}  // namespace

std::string program_for(Language language, const std::string& path, const Model& model,
                        const std::vector<Input>& examples, const std::vector<std::string>& notes) {
  return language == Language::Cpp ? cpp_program(path, model, examples, notes) : python_program(path, examples, notes);
}

}  // namespace ortolan::cli
