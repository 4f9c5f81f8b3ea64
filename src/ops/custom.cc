#include "ops/custom.h"

#include "graph/builder.h"

namespace ortolan {
namespace {

/// Whatever a user's code throws becomes an Error, to which the node is then added.
template <class Action>
auto calling_user(ErrorKind kind, Action action) {
  try {
    return action();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(kind, error.what());
  }
}

class Custom final : public ImmediateOperator {
 public:
  Custom(Kernel kernel, std::vector<Port> outputs) : kernel_(std::move(kernel)), outputs_(std::move(outputs)) {}

  bool is_foldable() const override { return false; }
  bool has_usual_meaning() const override { return false; }

  void infer_types(Inference& node) const override {
    for (size_t index = 0; index < outputs_.size(); ++index) node.set_info(TensorInfo::of(outputs_[index]), index);
  }

  void infer_shapes(Inference& /*node*/) const override {}

  std::vector<Tensor> compute(const Inputs& inputs, Threads /*threads*/) const override {
    std::vector<Tensor> given;
    for (size_t index = 0; index < inputs.count(); ++index)
      given.push_back(inputs.has(index) ? inputs.dense(index) : Tensor());
    std::vector<Tensor> results = calling_user(ErrorKind::Computation, [&] { return kernel_(given); });
    require(results.size() == outputs_.size(), "its kernel gave {} outputs, not {}", results.size(), outputs_.size());
    for (size_t index = 0; index < results.size(); ++index) {
      const Port& port = outputs_[index];
      const bool fits = results[index].type() == port.type && port.admits(results[index].shape());
      require(fits || port.name.empty(), "its kernel gave {} for '{}', which is {}", results[index], port.name, port);
    }
    return results;
  }

 private:
  Kernel kernel_;
  std::vector<Port> outputs_;
};

CustomNode describe(Builder& builder) {
  CustomNode node{builder.node().name, builder.attributes().opset()};
  for (const Value* input : builder.node().inputs) {
    node.inputs.push_back(input == nullptr ? Port() : input->info.as_port(input->name));
    node.constants.push_back(input != nullptr && input->is_constant() ? input->load() : Tensor());
  }
  for (const auto& [name, attribute] : builder.attributes().all()) {
    if (!std::holds_alternative<Port>(attribute)) node.attributes[name] = tensor_of(attribute);
  }
  for (size_t index = 0; index < builder.output_count(); ++index) {
    Port port = builder.attributes().find<Port>(declared_output_attribute(index)).value_or(Port());
    port.name = builder.node().outputs[index]->name;
    if (port.type == DataType::Undefined && !node.inputs.empty()) port.type = node.inputs[0].type;
    // Files often declare the sizes that the exporter's example happened to have.
    if (port.dimensions) std::ranges::fill(*port.dimensions, Dimension());
    node.outputs.push_back(std::move(port));
  }
  return node;
}

}  // namespace

void add_custom_operator(Registry& registry, const std::string& name, CustomOperator custom) {
  const auto composition = [custom = std::move(custom)](Builder& builder) {
    CustomNode node = describe(builder);
    Kernel kernel = calling_user(ErrorKind::InvalidModel, [&] { return custom(node); });
    const auto has_type = [](const Port& port) { return port.type != DataType::Undefined; };
    if (node.outputs.size() != builder.output_count() || !std::ranges::all_of(node.outputs, has_type))
      fail(ErrorKind::InvalidArgument, "its operator must give each of the {} outputs a type", builder.output_count());
    std::vector<Expr> inputs;
    for (size_t index = 0; index < builder.input_count(); ++index) inputs.push_back(builder.input(index));
    const auto op = std::make_shared<Custom>(std::move(kernel), std::move(node.outputs));
    builder.set_outputs(builder.add(op, inputs, builder.output_count()));
  };
  registry.compose(name, {0, Arity::kAny}, {1, Arity::kAny}, composition)
      .allows_gaps()
      .keeps_narrow_floats()
      .reads_declared_outputs();
}

}  // namespace ortolan
