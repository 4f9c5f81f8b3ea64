#include "ops/control.h"

#include "base/convert.h"
#include "base/view.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

int64_t scalar_in(const Tensor& tensor, std::string_view what) {
  require(tensor.element_count() == 1 && !holds_objects(tensor.type()), "the {} must be a single value, not {}", what,
          tensor);
  return tensor.type() == DataType::Bool ? *static_cast<const uint8_t*>(tensor.data()) : integers_of(tensor)[0];
}

/// One that cannot work on the shapes known at load is an error only if it is taken.
struct Branch {
  Branch(Builder& node, const Subgraph& subgraph) {
    try {
      body = node.compile(subgraph, {});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Computation) throw;
      failure = error.what();
    }
  }

  const Body& taken() const {
    require(body != nullptr, "{}", failure);
    return *body;
  }

  BodyPtr body;
  std::string failure;
};

class If final : public ControlFlow {
 public:
  If(std::vector<TensorInfo> outputs, size_t capture_count, Branch when_true, Branch when_false)
      : ControlFlow(std::move(outputs), capture_count),
        when_true_(std::move(when_true)),
        when_false_(std::move(when_false)) {}

  std::vector<Tensor> compute(const Inputs& inputs, Threads threads) const override {
    return call((scalar_in(inputs.info(0).data, "condition") != 0 ? when_true_ : when_false_).taken(), {}, inputs,
                threads);
  }

 private:
  Branch when_true_;
  Branch when_false_;
};

void compose_if(Builder& node) {
  const Subgraph& when_true = subgraph_of(node, "then_branch", node.output_count());
  const Subgraph& when_false = subgraph_of(node, "else_branch", node.output_count());
  const std::optional<Dims> condition = Inputs({&node.input(0).info()}).contents(0);
  if (condition && condition->size() == 1 && all_numbers(*condition))
    return node.set_outputs(node.call(condition->back() != 0 ? when_true : when_false, {}));

  Branch first(node, when_true);
  Branch second(node, when_false);
  const Body& one = (first.body ? first : second).taken();
  const Body& other = second.body ? *second.body : one;
  std::vector<TensorInfo> outputs;
  for (size_t index = 0; index < node.output_count(); ++index)
    outputs.push_back(common_info(one.output_info(index), other.output_info(index)));
  add_control_flow(
      node, std::make_shared<If>(std::move(outputs), node.captures().size(), std::move(first), std::move(second)));
}

class Loop final : public ControlFlow {
 public:
  /// The body takes the turn, the condition and the carried values; it gives the last two anew, and what it gathers.
  static constexpr size_t kCounters = 2;

  Loop(std::vector<TensorInfo> outputs, size_t capture_count, BodyPtr body, std::array<Shape, kCounters> counter_shapes)
      : ControlFlow(std::move(outputs), capture_count),
        body_(std::move(body)),
        counter_shapes_(std::move(counter_shapes)) {}

  std::vector<Tensor> compute(const Inputs& inputs, Threads threads) const override {
    const int64_t most_turns = inputs.has(0) ? scalar_in(inputs.info(0).data, "trip count") : INT64_MAX;
    bool goes_on = !inputs.has(1) || scalar_in(inputs.info(1).data, "condition") != 0;
    std::vector<Tensor> own{Tensor(), Tensor(counter_shapes_[1], {true})};
    for (size_t index = kCounters; index < own_input_count(inputs); ++index) own.push_back(inputs.info(index).data);
    const size_t carried = own.size() - kCounters;

    std::vector<std::vector<Tensor>> gathered(output_count() - carried);
    for (int64_t turn = 0; turn < most_turns && goes_on; ++turn) {
      own[0] = Tensor(counter_shapes_[0], {turn});
      std::vector<Tensor> results = call(*body_, own, inputs, threads);
      // With a trip count and no condition, it is a plain "for" loop.
      if (inputs.has(1) || !inputs.has(0)) goes_on = scalar_in(results[0], "condition") != 0;
      for (size_t index = 0; index < output_count(); ++index) {
        (index < carried ? own[kCounters + index] : gathered[index - carried].emplace_back()) =
            std::move(results[index + 1]);
      }
    }
    own.erase(own.begin(), own.begin() + kCounters);
    for (const std::vector<Tensor>& turns : gathered) own.push_back(stacked(own.size(), turns, 0, threads));
    return own;
  }

 private:
  BodyPtr body_;
  std::array<Shape, kCounters> counter_shapes_;
};

void compose_loop(Builder& node) {
  const Subgraph& subgraph = subgraph_of(node, "body", node.output_count() + 1);
  const size_t input_count = std::max(node.input_count(), Loop::kCounters);
  if (subgraph.own_input_count != input_count || node.output_count() < input_count - Loop::kCounters) {
    fail(ErrorKind::InvalidModel,
         "its body must take the turn, the condition and {} carried values, and give those back",
         input_count - Loop::kCounters);
  }
  std::vector<TensorInfo> inputs;
  std::array<Shape, Loop::kCounters> counter_shapes;
  for (const DataType type : {DataType::Int64, DataType::Bool}) {
    Shape& shape = counter_shapes[inputs.size()];
    shape.resize(subgraph.graph.inputs()[inputs.size()]->rank().value_or(0), 1);
    inputs.push_back({type, to_dims(shape)});
  }
  for (size_t index = Loop::kCounters; index < input_count; ++index) inputs.push_back(node.input(index).info());
  BodyPtr body = compile_loop(node, subgraph, inputs, Loop::kCounters, input_count, 1);

  std::vector<TensorInfo> outputs(inputs.begin() + Loop::kCounters, inputs.end());
  while (outputs.size() < node.output_count())
    outputs.push_back(stacked_info(body->output_info(outputs.size() + 1), 0));
  add_control_flow(node,
                   std::make_shared<Loop>(std::move(outputs), node.captures().size(), std::move(body), counter_shapes),
                   Loop::kCounters);
}

class SequenceMap final : public ControlFlow {
 public:
  SequenceMap(std::vector<TensorInfo> outputs, size_t capture_count, BodyPtr body)
      : ControlFlow(std::move(outputs), capture_count), body_(std::move(body)) {}

  std::vector<Tensor> compute(const Inputs& inputs, Threads threads) const override {
    require(inputs.type(0) == DataType::Sequence, "input 0 is an empty optional");
    const size_t length = inputs.info(0).data.items().size();
    std::vector<std::vector<Tensor>> gathered(output_count());
    for (size_t item = 0; item < length; ++item) {
      std::vector<Tensor> own;
      for (size_t index = 0; index < own_input_count(inputs); ++index) {
        const Tensor& input = inputs.info(index).data;
        require(input.type() != DataType::Sequence || input.items().size() == length,
                "the sequences must have one length");
        own.push_back(input.type() == DataType::Sequence ? input.items()[item] : input);
      }
      std::vector<Tensor> results = call(*body_, own, inputs, threads);
      for (size_t index = 0; index < output_count(); ++index) gathered[index].push_back(std::move(results[index]));
    }
    std::vector<Tensor> outputs;
    for (std::vector<Tensor>& items : gathered) outputs.push_back(Tensor::sequence(std::move(items)));
    return outputs;
  }

 private:
  BodyPtr body_;
};

void compose_sequence_map(Builder& node) {
  if (node.input(0).type() != DataType::Sequence) fail(ErrorKind::InvalidModel, "input 0 must be a sequence");
  std::vector<TensorInfo> inputs;
  for (size_t index = 0; index < node.input_count(); ++index) {
    const TensorInfo& info = node.input(index).info();
    inputs.push_back(info.type == DataType::Sequence ? *info.item : info);
  }
  BodyPtr body = node.compile(subgraph_of(node, "body", node.output_count()), inputs);
  std::vector<TensorInfo> outputs;
  for (size_t index = 0; index < node.output_count(); ++index) outputs.push_back(sequence_of(body->output_info(index)));
  add_control_flow(node, std::make_shared<SequenceMap>(std::move(outputs), node.captures().size(), std::move(body)));
}

/// Whether `wider` still knows every rank that `narrower` did.
bool keeps_ranks(const TensorInfo& wider, const TensorInfo& narrower) {
  return wider.shape.has_value() == narrower.shape.has_value() &&
         (!wider.item || keeps_ranks(*wider.item, *narrower.item));
}

}  // namespace

std::vector<Tensor> ControlFlow::call(const Body& body, std::span<const Tensor> own, const Inputs& inputs,
                                      Threads threads) const {
  SmallVector<const Tensor*, 16> all;
  for (const Tensor& tensor : own) all.push_back(&tensor);
  for (size_t index = own_input_count(inputs); index < inputs.count(); ++index) all.push_back(&inputs.info(index).data);
  return body.run(all, threads);
}

Tensor ControlFlow::stacked(size_t index, std::span<const Tensor> turns, int64_t axis, Threads threads) const {
  if (!turns.empty()) return join_tensors(turns, axis, true, threads);
  Shape shape;
  for (const Dim& size : outputs_[index].shape.value_or(Dims{0})) shape.push_back(size.is_number() ? size.number() : 0);
  return Tensor::zeros(outputs_[index].type, shape);
}

const Subgraph& subgraph_of(Builder& node, std::string_view name, size_t output_count) {
  const Subgraph& subgraph = *node.attributes().required<SubgraphPtr>(name);
  if (subgraph.graph.outputs().size() != output_count) {
    fail(ErrorKind::InvalidModel, "'{}' has {} outputs, but needs {}", name, subgraph.graph.outputs().size(),
         output_count);
  }
  return subgraph;
}

BodyPtr compile_loop(Builder& node, const Subgraph& subgraph, std::vector<TensorInfo>& inputs, size_t first,
                     size_t last, size_t first_output) {
  for (size_t index = first; index < last; ++index) inputs[index] = with_free_sizes(inputs[index]);
  while (true) {
    BodyPtr body = node.compile(subgraph, inputs);
    bool is_settled = true;
    for (size_t index = first; index < last; ++index) {
      const TensorInfo common = common_info(inputs[index], body->output_info(first_output + index - first));
      is_settled &= keeps_ranks(common, inputs[index]);
      inputs[index] = common;
    }
    if (is_settled) return body;
  }
}

TensorInfo stacked_info(const TensorInfo& turn, int64_t axis) {
  if (is_collection(turn.type)) fail(ErrorKind::InvalidModel, "only tensors can be gathered from its turns");
  TensorInfo all = turn.without_symbols();
  if (all.shape) all.shape->insert(resolve_axis(axis, all.shape->size() + 1), Dim::unknown());
  return all;
}

void add_control_flow(Builder& node, OperatorPtr op, size_t least_input_count) {
  std::vector<Expr> inputs;
  // Omitted inputs at the end keep their places, or the captures would take them.
  for (size_t index = 0; index < std::max(node.input_count(), least_input_count); ++index)
    inputs.push_back(node.input(index));
  for (const Expr& capture : node.captures()) inputs.push_back(capture);
  node.set_outputs(node.add(std::move(op), inputs, node.output_count()));
}

void add_control(Registry& registry) {
  const Arity some{1, Arity::kAny};
  registry.compose("If", 1, some, compose_if).keeps_narrow_floats();
  registry.compose("Loop", {0, Arity::kAny}, some, compose_loop).keeps_narrow_floats().allows_gaps();
  registry.compose("SequenceMap", some, some, compose_sequence_map).keeps_narrow_floats();
}

}  // namespace ortolan
