#include "ort/phrases.h"

#include "base/types.h"
#include "ort/type_info.h"

namespace ortolan::ort {
namespace {

const Port* find_port(const std::vector<Port>& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found == ports.end() ? nullptr : &*found;
}

/// Empty if `given` fits. `kind` is "input" or "output".
std::string mismatch(const Port* port, const NamedTensor& given, std::string_view kind) {
  if (port == nullptr) return text("Invalid {} name: {}", kind, given.name);
  const Tensor& tensor = given.tensor;
  if (!tensor) return "";
  if (tensor.type() != port->type) {
    return text("Unexpected {} data type. Actual: ({}) , expected: ({})", kind, type_name(port_of(tensor)),
                type_name(*port));
  }
  if (port->admits(tensor.shape())) return "";

  const std::vector<Dimension>& dimensions = *port->dimensions;
  constexpr std::string_view kAdvice = "Please fix either the inputs/outputs or the model.";
  if (dimensions.size() != tensor.rank())
    return text("Invalid rank for {}: {} Got: {} Expected: {} {}", kind, given.name, tensor.rank(), dimensions.size(),
                kAdvice);
  std::string phrase = text("Got invalid dimensions for {}: {} for the following indices\n", kind, given.name);
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t size = tensor.shape()[axis];
    const int64_t expected = dimensions[axis].size.value_or(size);
    if (size != expected) phrase += text(" index: {} Got: {} Expected: {}\n", axis, size, expected);
  }
  return text("{} {}", phrase, kAdvice);
}

Failure wrong_arguments(const Error& error, const Model& model, std::span<const NamedTensor> inputs,
                        std::span<const NamedTensor> outputs) {
  const auto failure = [&](OrtErrorCode code, const std::string& phrase) {
    return Failure(error, code, phrase + "\n");
  };
  for (const NamedTensor& input : inputs) {
    const Port* port = find_port(model.inputs(), input.name);
    const std::string phrase = mismatch(port ? port : find_port(model.optional_inputs(), input.name), input, "input");
    if (!phrase.empty()) return failure(OrtErrorCode::InvalidArgument, phrase);
  }
  for (const NamedTensor& output : outputs) {
    const std::string phrase = mismatch(find_port(model.outputs(), output.name), output, "output");
    if (!phrase.empty()) return failure(OrtErrorCode::InvalidArgument, phrase);
  }
  for (const Port& port : model.inputs()) {
    if (!port.is_optional && std::ranges::count(inputs, port.name, &NamedTensor::name) == 0)
      return failure(OrtErrorCode::Fail, text("Missing Input: {}", port.name));
  }
  return {error, OrtErrorCode::InvalidArgument};
}

}  // namespace

Failure failure_to_load(const Error& error, const std::filesystem::path& path) {
  const std::string name = path.string();
  const std::string start = path.empty() ? "" : text("Load model from {} failed:", name);
  std::error_code ignored;
  std::string cause;
  if (error.kind() == ErrorKind::File && !path.empty() && !std::filesystem::exists(path, ignored))
    cause = text("Load model {} failed. File doesn't exist\n", name);
  if (error.kind() == ErrorKind::NotAModel)
    cause = path.empty() ? "Failed to load model because protobuf parsing failed.\n" : "Protobuf parsing failed.\n";
  if (error.kind() == ErrorKind::InvalidModel) cause = "This is an invalid model.\n";
  if (error.kind() == ErrorKind::Unsupported)
    cause = "Could not find an implementation for a node, or it is not a registered function/op.\n";
  return {error, code_of(error.kind()), cause.empty() ? "" : start + cause};
}

Failure failure_to_run(const Error& error, const Model& model, std::span<const NamedTensor> inputs,
                       std::span<const NamedTensor> outputs) {
  const OrtErrorCode code = code_of(error.kind());
  switch (error.kind()) {
    case ErrorKind::InvalidArgument:
      return wrong_arguments(error, model, inputs, outputs);
    case ErrorKind::Computation:
      return {error, code, "Non-zero status code returned while running "};
    case ErrorKind::OutOfMemory:
      return {error, code, "Failed to allocate memory for requested buffer.\n"};
    case ErrorKind::Stopped:
      return {error, code, "Exiting due to terminate flag being set to true.\n"};
    default:
      return {error, code};
  }
}

}  // namespace ortolan::ort
