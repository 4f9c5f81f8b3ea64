#include "ort/custom_operators.h"

#include "base/process.h"
#include "base/processor.h"
#include "ort/kernels.h"
#include "ort/options.h"
#include "ort/providers.h"
#include "ort/table.h"

namespace ortolan::ort {
namespace {

using Characteristic = OrtCustomOpInputOutputCharacteristic;

/// What an operator takes, or what it gives.
struct Parameters {
  struct Parameter {
    DataType type;  // Undefined if it may be any.
    Characteristic characteristic;
  };

  /// Null beyond the last, unless that is variadic.
  const Parameter* at(size_t index) const {
    if (index < all.size()) return &all[index];
    return !all.empty() && all.back().characteristic == Characteristic::Variadic ? &all.back() : nullptr;
  }

  std::vector<Parameter> all;
};

Parameters parameters_of(const OrtCustomOp& op, bool are_inputs) {
  Parameters parameters;
  for (size_t index = 0; index < (are_inputs ? op.input_count : op.output_count)(&op); ++index) {
    const ONNXTensorElementDataType type = (are_inputs ? op.input_type : op.output_type)(&op, index);
    const auto characteristic = op.version < 8 ? nullptr
                                : are_inputs   ? op.input_characteristic
                                               : op.output_characteristic;
    parameters.all.push_back({type == ONNXTensorElementDataType::Undefined ? DataType::Undefined : from_abi(type),
                              characteristic != nullptr ? characteristic(&op, index) : Characteristic::Required});
  }
  return parameters;
}

int first_opset(const OrtCustomOp& op) {
  return op.version >= 17 && op.first_opset != nullptr ? op.first_opset(&op) : 1;
}

/// Why `op` cannot serve the node; empty if it can. Kernels trust that they get what they declared.
std::string objection_to(const OrtCustomOp& op, const CustomNode& node) {
  const int last_opset = op.version >= 17 && op.last_opset != nullptr ? op.last_opset(&op) : INT32_MAX;
  if (node.opset < first_opset(op) || node.opset > last_opset) return text("it is not defined at opset {}", node.opset);

  const Parameters inputs = parameters_of(op, true);
  for (size_t index = 0; index < std::max(node.inputs.size(), inputs.all.size()); ++index) {
    const Parameters::Parameter* wanted = inputs.at(index);
    const DataType given = index < node.inputs.size() ? node.inputs[index].type : DataType::Undefined;
    if (wanted == nullptr) return text("it takes only {} inputs", inputs.all.size());
    if (given == DataType::Undefined && wanted->characteristic == Characteristic::Required)
      return text("it needs input {}", index);
    if (given != DataType::Undefined && wanted->type != DataType::Undefined && given != wanted->type)
      return text("it takes {} as input {}", wanted->type, index);
  }
  const Parameters outputs = parameters_of(op, false);
  if (outputs.at(node.outputs.size() - 1) == nullptr) return text("it has only {} outputs", outputs.all.size());
  const Parameters::Parameter* next = outputs.at(node.outputs.size());
  if (next != nullptr && next->characteristic == Characteristic::Required)
    return text("it needs output {}", node.outputs.size());
  return "";
}

/// One node's kernel.
class ForeignKernel {
 public:
  ForeignKernel(const OrtCustomOp& op, OrtKernelInfo info, CustomNode& node) : op_(op), info_(std::move(info)) {
    describe(node);
    if (op.version >= 17 && op.infer_shapes != nullptr) {
      OrtShapeInferContext context{info_};
      release_status(op.infer_shapes(&op, &context));  // It may fail for want of shapes, which are only a hint.
    }
    const Parameters outputs = parameters_of(op, false);
    for (size_t index = 0; index < info_.outputs.size(); ++index) {
      if (outputs.at(index)->type != DataType::Undefined) info_.outputs[index].type = outputs.at(index)->type;
    }
    node.outputs = info_.outputs;

    const OrtApi* api = Table::instance().api();
    if (op.version >= 16 && op.create_kernel_with_status != nullptr) {
      throw_if_failed(op.create_kernel_with_status(&op, api, &info_, &kernel_), ErrorKind::InvalidModel);
    } else {
      kernel_ = op.create_kernel(&op, api, &info_);
    }
  }

  ~ForeignKernel() { op_.destroy_kernel(kernel_); }
  ForeignKernel(const ForeignKernel&) = delete;
  ForeignKernel& operator=(const ForeignKernel&) = delete;

  std::vector<Tensor> compute(std::span<const Tensor> inputs) const {
    OrtKernelContext context{info_, {}, std::vector<OrtValue>(info_.outputs.size())};
    for (const Tensor& input : inputs) context.inputs.push_back(OrtValue::from_engine(input));
    if (op_.version >= 16 && op_.compute_with_status != nullptr) {
      throw_if_failed(op_.compute_with_status(kernel_, &context), ErrorKind::Computation);
    } else {
      op_.compute(kernel_, &context);
    }
    std::vector<Tensor> outputs;
    for (const OrtValue& output : context.outputs) outputs.push_back(output.for_engine());
    return outputs;
  }

 private:
  void describe(const CustomNode& node) {
    info_.node_name = node.name;
    info_.first_opset = first_opset(op_);
    info_.inputs = node.inputs;
    info_.outputs = node.outputs;
    for (const Tensor& constant : node.constants) info_.constants.push_back(OrtValue::from_engine(constant));
    for (const auto& [name, value] : node.attributes) info_.attributes.push_back({name, value});
  }

  const OrtCustomOp& op_;
  OrtKernelInfo info_;  // Kernels keep pointers to it.
  void* kernel_ = nullptr;
};

/// The operators of one name, which differ in their types or opsets.
struct Overloads {
  Kernel operator()(CustomNode& node) const {
    std::vector<std::string> objections;
    for (const OrtCustomOp* op : operators) {
      if (!objections.emplace_back(objection_to(*op, node)).empty()) continue;
      return [kernel = std::make_shared<const ForeignKernel>(*op, info, node)](std::span<const Tensor> inputs) {
        return kernel->compute(inputs);
      };
    }
    fail(ErrorKind::InvalidModel, "the custom operator does not fit: {}", join(objections, "; or "));
  }

  OrtKernelInfo info;
  std::vector<const OrtCustomOp*> operators;
};

void call_registration(OrtSessionOptions& options, void* library, const std::string& name) {
  using Registration = OrtStatus* (*)(OrtSessionOptions*, const OrtApiBase*);
  const auto add_domains = reinterpret_cast<Registration>(find_symbol(library, name));
  throw_if_failed(add_domains(&options, api_base()), ErrorKind::InvalidArgument);
}

}  // namespace

std::map<std::string, CustomOperator> custom_operators(const OrtSessionOptions& options, const OrtLogger& logger,
                                                       int threads) {
  if (options.custom_domains.empty()) return {};
  const Threads kernel_threads(threads > 0 ? threads : usable_cores());
  std::map<std::string, Overloads> by_name;
  for (const OrtCustomOpDomain* domain : options.custom_domains) {
    for (const OrtCustomOp* op : domain->operators) {
      const char* provider = op->provider != nullptr ? op->provider(op) : nullptr;
      if (provider != nullptr && std::string_view(provider) != kCpuProvider) continue;
      const std::string type = op->name(op);
      const bool is_default = domain->name.empty() || domain->name == "ai.onnx";
      Overloads& overloads = by_name[is_default ? type : text("{}.{}", domain->name, type)];
      overloads.info = {domain->name, type, logger, options.config.entries, kernel_threads};
      overloads.operators.push_back(op);
    }
  }
  return {by_name.begin(), by_name.end()};
}

void* add_operator_library(OrtSessionOptions& options, const std::string& path) {
  void* library = open_library(path);
  call_registration(options, library, "RegisterCustomOps");
  return library;
}

void add_custom_operator_slots(Table& api) {
  api.add("CreateCustomOpDomain", [](const std::string& name) { return new OrtCustomOpDomain{name}; });
  api.add_release<OrtCustomOpDomain>("ReleaseCustomOpDomain");
  api.add("CustomOpDomain_Add",
          [](OrtCustomOpDomain& domain, const OrtCustomOp& op) { domain.operators.push_back(&op); });
  api.add("AddCustomOpDomain",
          [](OrtSessionOptions& options, OrtCustomOpDomain& domain) { options.custom_domains.push_back(&domain); });
  api.add("RegisterCustomOpsLibrary",
          [](OrtSessionOptions& options, const std::string& path) { return add_operator_library(options, path); });
  // The library is never closed, since sessions that use it may outlive the options.
  api.add("RegisterCustomOpsLibrary_V2",
          [](OrtSessionOptions& options, const std::string& path) { add_operator_library(options, path); });
  api.add("RegisterCustomOpsUsingFunction",
          [](OrtSessionOptions& options, const std::string& name) { call_registration(options, nullptr, name); });
}

}  // namespace ortolan::ort
