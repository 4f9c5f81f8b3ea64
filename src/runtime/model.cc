#include <ortolan/model.h>

#include "kernels/integer_kernels.h"
#include "runtime/engine.h"

namespace ortolan {

Precision precision_named(std::string_view name) {
  if (name == "float32") return Precision::Float32;
  if (name == "bfloat16") return Precision::BFloat16;
  fail(ErrorKind::InvalidArgument, "the precision is '{}', but must be float32 or bfloat16", name);
}

Model::Model(const std::filesystem::path& file, const Options& options)
    : engine_(Engine::load(onnx::Source(file, options.data_folder), options)) {}

Model Model::from_bytes(std::span<const std::byte> bytes, const Options& options) {
  return Model(Engine::load(onnx::Source(bytes, options.data_folder), options));
}

const std::vector<Port>& Model::inputs() const& {
  return engine_->inputs();
}

const std::vector<Port>& Model::optional_inputs() const& {
  return engine_->optional_inputs();
}

const std::vector<Port>& Model::outputs() const& {
  return engine_->outputs();
}

const Metadata& Model::metadata() const& {
  return engine_->metadata();
}

int Model::threads() const {
  return engine_->threads().size();
}

Precision Model::precision() const {
  return engine_->plan().precision();
}

Outputs Model::run(const std::vector<NamedTensor>& inputs, const std::vector<std::string>& wanted,
                   const RunOptions& options) const {
  std::vector<NamedTensor> items(wanted.empty() ? outputs().size() : wanted.size());
  for (size_t index = 0; index < items.size(); ++index)
    items[index].name = wanted.empty() ? outputs()[index].name : wanted[index];
  engine_->run(inputs, items, options);
  return Outputs(std::move(items));
}

void Model::run_into(const std::vector<NamedTensor>& inputs, std::span<NamedTensor> outputs,
                     const RunOptions& options) const {
  engine_->run(inputs, outputs, options);
}

const Tensor& Outputs::operator[](size_t index) const& {
  if (index >= size()) fail(ErrorKind::InvalidArgument, "there is no output number {}; the run gave {}", index, size());
  return items_[index].tensor;
}

const Tensor& Outputs::operator[](std::string_view name) const& {
  const auto found = std::ranges::find(items_, name, &NamedTensor::name);
  if (found == items_.end()) {
    const auto quoted = [](const NamedTensor& item) { return text("'{}'", item.name); };
    fail(ErrorKind::InvalidArgument, "there is no output '{}'; the run gave {}", name, join(items_, ", ", quoted));
  }
  return found->tensor;
}

std::string_view version() {
  return ORTOLAN_VERSION;
}

std::string_view instruction_set() {
  return integer_kernels().name;
}

}  // namespace ortolan
