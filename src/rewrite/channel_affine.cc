#include <cmath>

#include "graph/pattern.h"
#include "ops/conv.h"
#include "rewrite/quantized_values.h"
#include "rewrite/rewrite.h"

namespace ortolan {
namespace {

/// The constant as one finite value for each of the convolution's output channels, if that is how it broadcasts.
std::optional<Reals> per_channel(const Value& constant, const Dims& weights) {
  Dims output = weights;
  output[1] = weights[0];
  if (!varies_only_along(*constant.info.shape, output, 1)) return std::nullopt;

  const Tensor tensor = constant.load();
  Reals values(tensor.values<float>().begin(), tensor.values<float>().end());
  values.resize(weights[0].number(), values.empty() ? 0 : values[0]);
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return std::nullopt;
  return values;
}

/// Whether a device could still hold the weights as the model's narrow floats.
bool stay_in_range(const Value& weights, const Reals& factors) {
  constexpr float kLowestPeak = 0x1p-12;
  constexpr float kHighestPeak = 65504;
  if (weights.narrow_type != DataType::Float16) return true;
  const Tensor tensor = weights.load();
  const std::span<const float> values = tensor.values<float>();
  for (size_t channel = 0; channel < factors.size(); ++channel) {
    const size_t length = values.size() / factors.size();
    float peak = 0;
    for (const float value : values.subspan(channel * length, length))
      peak = std::max(peak, std::fabs(value * factors[channel]));
    if (peak != 0 && (peak < kLowestPeak || peak > kHighestPeak)) return false;
  }
  return true;
}

/// The weights are not read until they are packed.
Value& scaled_weights(Graph& graph, const Value& weights, Reals factors) {
  Value& scaled = graph.add_value(weights.name);
  scaled.info = weights.info.without_symbols();
  scaled.narrow_type = weights.narrow_type;
  scaled.read_data = [data = weights.info.data, read = weights.read_data, factors = std::move(factors)] {
    Tensor tensor = (data ? data : read()).clone();
    const std::span<float> values = tensor.mutable_values<float>();
    for (size_t channel = 0; channel < factors.size(); ++channel) {
      const size_t length = values.size() / factors.size();
      for (float& value : values.subspan(channel * length, length)) value *= factors[channel];
    }
    return tensor;
  };
  return scaled;
}

}  // namespace

void fold_into_convolutions(Graph& graph) {
  const auto is_constant = [](const Value& value) {
    return value.is_constant() && value.info.type == DataType::Float32;
  };
  const Pattern constant = Pattern::any(is_constant);
  const Pattern weights = Pattern::any([&](const Value& value) { return is_constant(value) && value.rank() >= 3U; });
  const Pattern conv = Pattern::node("Conv", {Pattern::any(), weights}, [](const Node& node) {
    return node.inputs.size() < 3 ||
           (node.inputs[2]->is_constant() && node.inputs[2]->info.shape == Dims{(*node.inputs[1]->info.shape)[0]});
  });
  const Pattern scaled = conv * constant;
  const Pattern pattern = Pattern::either({scaled, conv + constant});

  std::vector<bool> is_scaled(graph.values().size());  // A second factor would nest the readers without limit.
  graph.edit([&](Node& node) {
    const std::optional<Match> match = pattern.match(node);
    if (!match) return;
    const bool scales = (*match)[scaled] != nullptr;
    std::optional<Reals> operand = per_channel(*(*match)[constant], *(*match)[weights]->info.shape);
    const Node& producer = *(*match)[conv]->producer;
    if (!operand) return;
    if (scales && (is_scaled[producer.output().id] || !stay_in_range(*(*match)[weights], *operand))) return;

    std::vector<Value*> inputs = producer.inputs;
    const int64_t channels = std::ssize(*operand);
    Tensor bias = inputs.size() > 2 ? inputs[2]->load().clone() : Tensor::zeros(DataType::Float32, {channels});
    const std::span<float> biases = bias.mutable_values<float>();
    for (int64_t i = 0; i < channels; ++i) biases[i] = scales ? biases[i] * (*operand)[i] : biases[i] + (*operand)[i];
    inputs.resize(3);
    inputs[2] = &graph.add_constant("a constant", bias);
    inputs[2]->narrow_type = inputs[1]->narrow_type;
    if (scales) inputs[1] = &scaled_weights(graph, *inputs[1], std::move(*operand));

    is_scaled[node.output().id] = scales || is_scaled[producer.output().id];
    node.name = producer.name;
    node.origin = producer.origin;
    graph.redefine(node, "Conv", producer.op, std::move(inputs));
  });
}

}  // namespace ortolan
