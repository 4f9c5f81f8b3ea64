#include "base/convert.h"
#include "base/view.h"
#include "ops/control.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// The body takes the states and a slice of each scanned input; it gives the states anew, and what it gathers.
struct ScanLayout {
  explicit ScanLayout(const Builder& node)
      : is_batched(node.attributes().opset() < 9),
        first_input(is_batched ? 1 : 0),
        scanned(node.attributes().count("num_scan_inputs")) {
    if (node.input_count() < first_input + scanned ||
        node.output_count() < node.input_count() - first_input - scanned) {
      fail(ErrorKind::InvalidModel, "it has too few inputs or outputs for num_scan_inputs {}", scanned);
    }
    states = node.input_count() - first_input - scanned;
    const auto list = [&](std::string_view name, size_t count) {
      Ints values = node.attributes().integers(name);
      values.resize(count);
      return values;
    };
    input_axes = list("scan_input_axes", scanned);
    input_directions = list(is_batched ? "directions" : "scan_input_directions", scanned);
    output_axes = list("scan_output_axes", node.output_count() - states);
    output_directions = list("scan_output_directions", output_axes.size());
  }

  /// In opset 8, every tensor has a batch axis in front, and input 0 may give each sequence's length.
  bool is_batched;
  size_t first_input;
  size_t scanned;
  size_t states;
  Ints input_axes;
  Ints input_directions;
  Ints output_axes;
  Ints output_directions;
};

class Scan final : public ControlFlow {
 public:
  Scan(std::vector<TensorInfo> outputs, size_t capture_count, BodyPtr body, ScanLayout layout)
      : ControlFlow(std::move(outputs), capture_count), body_(std::move(body)), layout_(std::move(layout)) {}

  std::vector<Tensor> compute(const Inputs& inputs, Threads threads) const override {
    std::vector<Tensor> given;
    for (size_t index = layout_.first_input; index < own_input_count(inputs); ++index)
      given.push_back(inputs.info(index).data);
    if (!layout_.is_batched) return scan(given, std::nullopt, inputs, threads);

    const int64_t batch = length_of(given[0], 0);
    const Ints lengths = inputs.has(0) ? integers_of(inputs.info(0).data) : Ints();
    require(!inputs.has(0) || std::ssize(lengths) == batch, "each of the {} sequences needs a length", batch);
    std::vector<std::vector<Tensor>> gathered(output_count());
    for (int64_t row = 0; row < batch; ++row) {
      std::vector<Tensor> own;
      for (const Tensor& input : given) {
        require(length_of(input, 0) == batch, "the inputs must have one batch size");
        own.push_back(part_of(input, 0, row, 1, false));
      }
      const std::vector<Tensor> results =
          scan(own, lengths.empty() ? std::nullopt : std::optional(lengths[row]), inputs, threads);
      for (size_t index = 0; index < results.size(); ++index) gathered[index].push_back(results[index]);
    }
    std::vector<Tensor> outputs;
    for (const std::vector<Tensor>& rows : gathered) outputs.push_back(stacked(outputs.size(), rows, 0, threads));
    return outputs;
  }

 private:
  static int64_t length_of(const Tensor& tensor, int64_t axis) {
    return tensor.shape()[resolve_axis(axis, tensor.rank())];
  }

  /// With a `length` short of the whole, what is gathered is padded with zeros.
  std::vector<Tensor> scan(const std::vector<Tensor>& given, std::optional<int64_t> length, const Inputs& inputs,
                           Threads threads) const {
    const size_t states = layout_.states;
    const int64_t whole = length_of(given[states], layout_.input_axes[0]);
    const int64_t turns = length.value_or(whole);
    require(turns <= whole && (turns > 0 || !length), "sequence length {} is outside [1, {}]", turns, whole);
    for (size_t i = 0; i < layout_.scanned; ++i) {
      require(length_of(given[states + i], layout_.input_axes[i]) == whole, "the scanned inputs must have one length");
    }

    std::vector<Tensor> own = given;
    std::vector<std::vector<Tensor>> gathered(output_count() - states);
    for (int64_t turn = 0; turn < turns; ++turn) {
      for (size_t i = 0; i < layout_.scanned; ++i) {
        const Tensor& input = given[states + i];
        own[states + i] = part_of(input, resolve_axis(layout_.input_axes[i], input.rank()),
                                  layout_.input_directions[i] == 0 ? turn : turns - 1 - turn, 1, false);
      }
      std::vector<Tensor> results = call(*body_, own, inputs, threads);
      for (size_t i = 0; i < results.size(); ++i)
        (i < states ? own[i] : gathered[i - states].emplace_back()) = std::move(results[i]);
    }

    own.resize(states);
    for (size_t i = 0; i < gathered.size(); ++i) {
      if (layout_.output_directions[i] != 0) std::ranges::reverse(gathered[i]);
      if (turns < whole) gathered[i].resize(whole, Tensor::zeros(gathered[i][0].type(), gathered[i][0].shape()));
      own.push_back(stacked(own.size(), gathered[i], layout_.output_axes[i], threads));
    }
    return own;
  }

  BodyPtr body_;
  ScanLayout layout_;
};

TensorInfo without_axis(const TensorInfo& info, int64_t axis) {
  if (is_collection(info.type)) fail(ErrorKind::InvalidModel, "only tensors can be scanned");
  TensorInfo slice = info.without_symbols();
  if (slice.shape) slice.shape->erase(resolve_axis(axis, slice.shape->size()));
  return slice;
}

void compose_scan(Builder& node) {
  const ScanLayout layout(node);
  std::vector<TensorInfo> inputs;
  for (size_t index = 0; index < layout.states + layout.scanned; ++index) {
    const TensorInfo& given = node.input(layout.first_input + index).info();
    const TensorInfo row = layout.is_batched ? without_axis(given, 0) : given;
    inputs.push_back(index < layout.states ? row : without_axis(row, layout.input_axes[index - layout.states]));
  }
  BodyPtr body = compile_loop(node, subgraph_of(node, "body", node.output_count()), inputs, 0, layout.states, 0);

  std::vector<TensorInfo> outputs;
  for (size_t index = 0; index < node.output_count(); ++index) {
    const TensorInfo row = index < layout.states
                               ? inputs[index]
                               : stacked_info(body->output_info(index), layout.output_axes[index - layout.states]);
    outputs.push_back(layout.is_batched ? stacked_info(row, 0) : row);
  }
  add_control_flow(node, std::make_shared<Scan>(std::move(outputs), node.captures().size(), std::move(body), layout));
}

}  // namespace

void add_scan(Registry& registry) {
  registry.compose("Scan", {0, Arity::kAny}, {1, Arity::kAny}, compose_scan).keeps_narrow_floats().allows_gaps();
}

}  // namespace ortolan
