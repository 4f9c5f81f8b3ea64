#include <ortolan/model.h>

#include "base/processor.h"
#include "kernels/copy.h"
#include "onnx/model_reader.h"
#include "ops/operators.h"
#include "runtime/ports.h"
#include "runtime/runner.h"

namespace ortolan {
namespace {

/// The standard library's ways of running out of memory become ours.
template <class Action>
auto with_own_errors(Action action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::OutOfMemory, "out of memory");
  } catch (const std::length_error&) {
    fail(ErrorKind::OutOfMemory, "out of memory");
  }
}

Threads threads_for(const Options& options) {
  if (options.threads < 0)
    fail(ErrorKind::InvalidArgument, "the thread count is {}; 0 means all cores", options.threads);
  return Threads(options.threads == 0 ? usable_cores() : options.threads);
}

/// The type of an output is what the graph makes, and so is its shape where the file declares none.
void complete(Port& port, const TensorInfo& info) {
  port.type = info.type;
  if (info.type == DataType::Sequence && info.item) {
    port.parts.resize(1);
    complete(port.parts[0], *info.item);
  }
  if (port.dimensions || !info.shape || is_collection(info.type)) return;
  std::vector<Dimension>& dimensions = port.dimensions.emplace();
  for (const Dim& dim : *info.shape)
    dimensions.push_back({dim.is_number() ? std::optional(dim.number()) : std::nullopt, ""});
}

std::vector<Port> completed(std::vector<Port> outputs, const Body& body) {
  for (size_t index = 0; index < outputs.size(); ++index) complete(outputs[index], body.output_info(index));
  return outputs;
}

/// Copies an output that is an input, a weight, a view, or the same value as another.
void detach(Tensor& output, Threads threads) {
  if (!output) return;
  const bool is_own = output.is_writable() && output.owner().use_count() == 1;
  if (is_collection(output.type())) {
    // ZipMap makes new maps, which share only their keys, and those are read-only.
    const bool is_zipped = is_own && output.element_count() > 0 && output.items()[0].type() == DataType::Map &&
                           output.items()[0].owner().use_count() == 1;
    if (!is_zipped) output = output.clone();
  } else if (!is_own) {
    output = dense_copy(output, threads);
  }
}

}  // namespace

class Model::Engine {
 public:
  static std::shared_ptr<const Engine> load(const onnx::Source& source, const Options& options) {
    kernels();  // A wrong ORTOLAN_ISA is reported here, and not as some node's fault.
    const Threads threads = threads_for(options);
    return with_context([&] { return text("cannot load {}", source.name()); },
                        [&] {
                          return with_own_errors([&] {
                            return std::make_shared<Engine>(onnx::read_model(source, standard_operators()), options,
                                                            threads);
                          });
                        });
  }

  Engine(onnx::StoredModel stored, const Options& options, Threads threads)
      : threads_(threads),
        runner_(std::move(stored.graph), {options.rewrite, threads}),
        inputs_(std::move(stored.inputs), "input"),
        outputs_(completed(std::move(stored.outputs), runner_), "output"),
        metadata_(std::move(stored.metadata)) {}

  Threads threads() const { return threads_; }
  const Ports& inputs() const { return inputs_; }
  const Ports& outputs() const { return outputs_; }
  const Metadata& metadata() const { return metadata_; }

  std::vector<Tensor> run(const std::vector<NamedTensor>& inputs, const StepObserver& observer) const {
    const SmallVector<const Tensor*> arranged = inputs_.arrange(inputs);
    return with_own_errors([&] {
      std::vector<Tensor> outputs = runner_.run(arranged, threads_, observer);
      for (Tensor& output : outputs) detach(output, threads_);
      return outputs;
    });
  }

 private:
  Threads threads_;
  Runner runner_;
  Ports inputs_;
  Ports outputs_;
  Metadata metadata_;
};

Model::Model(const std::filesystem::path& file, const Options& options)
    : engine_(Engine::load(onnx::Source(file), options)) {}

Model Model::from_bytes(std::span<const std::byte> bytes, const Options& options,
                        const std::filesystem::path& data_folder) {
  return Model(Engine::load(onnx::Source(bytes, data_folder), options));
}

const std::vector<Port>& Model::inputs() const& {
  return engine_->inputs().all();
}

const std::vector<Port>& Model::outputs() const& {
  return engine_->outputs().all();
}

const Metadata& Model::metadata() const& {
  return engine_->metadata();
}

int Model::threads() const {
  return engine_->threads().size();
}

Outputs Model::run(const std::vector<NamedTensor>& inputs, const std::vector<std::string>& wanted) const {
  SmallVector<size_t> chosen = wanted.empty() ? row_major_order(outputs().size()) : SmallVector<size_t>();
  for (const std::string& name : wanted) chosen.push_back(engine_->outputs().index_of(name));

  std::vector<Tensor> all = engine_->run(inputs, nullptr);
  std::vector<NamedTensor> items;
  items.reserve(chosen.size());
  for (const size_t index : chosen) {
    const bool is_repeated = all[index].owner().use_count() > 1;
    items.push_back({outputs()[index].name, is_repeated ? all[index].clone() : all[index]});
  }
  return Outputs(std::move(items));
}

std::vector<StepProfile> Model::profile(const std::vector<NamedTensor>& inputs) const {
  std::vector<StepProfile> steps;
  engine_->run(inputs, [&](const Node& node, const StepNote& note, DataType type, const Shape& shape, double seconds) {
    const std::string& name = node.name.empty() ? node.output().name : node.name;
    steps.push_back({name, node.type, note.method, text("{}{}", type, shape), seconds, note.flops});
  });
  return steps;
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
  return kernels().name;
}

}  // namespace ortolan
