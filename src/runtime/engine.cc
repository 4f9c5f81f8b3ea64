#include "runtime/engine.h"

#include <chrono>
#include <cstdlib>

#include "base/budget.h"
#include "base/processor.h"
#include "base/stop.h"
#include "kernels/kernels.h"
#include "ops/custom.h"
#include "ops/operators.h"
#include "runtime/devices.h"
#include "runtime/results.h"

namespace ortolan {
namespace {

/// The type of an output is what the graph makes, and so is its shape where the file declares none.
void complete(Port& port, const TensorInfo& info) {
  port.type = info.type;
  if (info.type == DataType::Sequence && info.item) {
    port.parts.resize(1);
    complete(port.parts[0], *info.item);
  }
  if (!port.dimensions && !is_collection(info.type)) port.dimensions = info.as_port("").dimensions;
}

std::vector<Port> completed(std::vector<Port> outputs, const Body& body) {
  for (size_t index = 0; index < outputs.size(); ++index) complete(outputs[index], body.output_info(index));
  return outputs;
}

Precision precision_of(const Options& options) {
  if (options.precision) return *options.precision;
  const char* name = std::getenv("ORTOLAN_PRECISION");
  if (name == nullptr || *name == '\0') return Precision::Float32;
  return with_context([] { return std::string("ORTOLAN_PRECISION"); }, [&] { return precision_named(name); });
}

StepObserver observer_for(std::vector<StepProfile>* steps) {
  if (steps == nullptr) return nullptr;
  using Clock = std::chrono::steady_clock;
  return [steps, began = Clock::now()](const Node& node, const StepNote& note, DataType type, const Shape& shape,
                                       double seconds) {
    const double start = std::chrono::duration<double>(Clock::now() - began).count() - seconds;
    steps->push_back({node.label(), node.type, note.method, text("{}{}", type, shape), start, seconds, note.flops});
  };
}

}  // namespace

std::shared_ptr<const Model::Engine> Model::Engine::load(onnx::Source source, const Options& options,
                                                         const onnx::ExtraPorts& extra) {
  kernels();  // A wrong ORTOLAN_ISA is reported here, and not as some node's fault.
  if (options.threads < 0)
    fail(ErrorKind::InvalidArgument, "the thread count is {}; 0 means all cores", options.threads);
  const auto read_and_compile = [&] {
    std::optional<Registry> extended;
    if (!options.operators.empty()) extended = standard_operators();
    for (const auto& [name, custom] : options.operators) add_custom_operator(*extended, name, custom);
    const Registry& registry = extended ? *extended : standard_operators();
    const auto engine = std::make_shared<Engine>(onnx::read_model({source, registry, options, extra}), options);
    source.require_unchanged();
    if (!extra.empty()) return engine;
    const bool lasts = source.is_file() || options.bytes_outlive_model;
    const bool must_keep = !engine->optional_inputs().empty() && (source.is_file() || !options.bytes_outlive_model);
    if (must_keep || lasts) {
      engine->variants_.reopen = must_keep ? source.kept() : source.remembered();
      engine->variants_.options = options;
    }
    return engine;
  };
  return with_context([&] { return text("cannot load {}", source.name()); },
                      [&] { return with_own_errors(read_and_compile); });
}

Model::Engine::Engine(onnx::StoredModel stored, const Options& options)
    : threads_(options.threads == 0 ? usable_cores() : options.threads),
      runner_(std::move(stored.graph),
              {options.rewrite, precision_of(options), threads_, options.allocator, open_accelerator(options)}),
      inputs_(std::move(stored.inputs), "input"),
      optional_inputs_(std::move(stored.optional_inputs), "input"),
      outputs_(completed(std::move(stored.outputs), runner_), "output"),
      named_axes_(inputs_.all()),
      metadata_(std::move(stored.metadata)),
      value_names_(std::move(stored.value_names)) {}

onnx::ExtraPorts Model::Engine::extra_ports(const std::vector<NamedTensor>& inputs,
                                            std::span<const NamedTensor> outputs) const {
  onnx::ExtraPorts extra;
  if (!optional_inputs().empty()) {
    for (const NamedTensor& input : inputs) {
      if (optional_inputs_.has(input.name)) extra.fed.insert(input.name);
    }
  }
  for (const NamedTensor& output : outputs) {
    if (!outputs_.has(output.name) && value_names_.contains(output.name)) extra.fetched.insert(output.name);
  }
  return extra;
}

std::shared_ptr<const Model::Engine> Model::Engine::variant_with(const onnx::ExtraPorts& extra) const {
  constexpr size_t kMostVariants = 16;
  if (!variants_.reopen) {
    fail(ErrorKind::InvalidArgument,
         "'{}' is an inner value, and fetching one reads the model again; load it from a file, or set "
         "Options::bytes_outlive_model",
         *extra.fetched.begin());
  }
  auto& engines = variants_.engines;
  {
    const std::scoped_lock lock(variants_.mutex);
    for (const auto& [ports, engine] : engines) {
      if (ports == extra) return engine;
    }
  }
  std::shared_ptr<const Engine> engine = load(variants_.reopen(), variants_.options, extra);
  std::shared_ptr<const Engine> oldest;  // It is destroyed after the lock is given up.
  const std::scoped_lock lock(variants_.mutex);
  if (engines.size() == kMostVariants) {
    oldest = std::move(engines.front().second);
    engines.erase(engines.begin());
  }
  engines.emplace_back(extra, engine);
  return engine;
}

void Model::Engine::run(const std::vector<NamedTensor>& inputs, std::span<NamedTensor> outputs,
                        const RunOptions& options) const {
  with_own_errors([&] {
    const onnx::ExtraPorts extra = extra_ports(inputs, outputs);
    extra.empty() ? run_as_compiled(inputs, outputs, options)
                  : variant_with(extra)->run_as_compiled(inputs, outputs, options);
  });
}

void Model::Engine::run_as_compiled(const std::vector<NamedTensor>& inputs, std::span<NamedTensor> outputs,
                                    const RunOptions& options) const {
  SmallVector<size_t> chosen;
  for (const NamedTensor& output : outputs) chosen.push_back(outputs_.index_of(output.name));
  const Accelerator* accelerator = plan().accelerator();
  const Device device = accelerator != nullptr ? accelerator->device() : Device();
  const SmallVector<const Tensor*> arranged = inputs_.arrange(inputs, device);
  if (options.warnings != nullptr) named_axes_.compare(arranged, *options.warnings);
  SmallVector<const Tensor*> destinations(outputs_.all().size(), nullptr);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const std::optional<size_t> updated = runner_.plan().input_updated_by(chosen[index]);
    if (can_write_directly(outputs[index], arranged, updated, device))
      destinations[chosen[index]] = &outputs[index].tensor;
  }

  StopScope stop(options);
  const BudgetScope budget(options.memory_limit);
  const CallerScope caller;
  const auto is_on_device = [](const NamedTensor& given) { return !given.tensor.device().is_cpu(); };
  if (accelerator != nullptr &&
      (std::ranges::any_of(inputs, is_on_device) || std::ranges::any_of(outputs, is_on_device)))
    accelerator->wait_for_caller();
  std::vector<Tensor> results =
      runner_.run(arranged, {destinations, options.keeps_outputs_on_device}, threads_, observer_for(options.profile));
  const Delivery delivery{threads_, accelerator, options.keeps_outputs_on_device};
  // All are detached before any is delivered, since one may be a view of an input that another overwrites.
  for (const size_t index : chosen) {
    if (destinations[index] == nullptr || destinations[index]->data() != results[index].data())
      delivery.detach(results[index]);
  }
  for (size_t index = 0; index < outputs.size(); ++index) delivery.deliver(results[chosen[index]], outputs[index]);
}

}  // namespace ortolan
