// Normalisations over channels, images and batches, and the losses.
#include "ops/compose.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

struct Moments {
  Expr mean;
  Expr centred;
  Expr variance;
};

Moments moments_of(const Expr& x, const Expr& axes) {
  const Attributes none_is_none{{"noop_with_empty_axes", 1}};
  const Expr mean = op("ReduceMean", {x, axes}, none_is_none);
  const Expr centred = x - mean;
  const Expr count = cast(reshape(op("ReduceProd", {gather(shape_of(x), axes)}), {}), x.type());
  return {mean, centred, op("ReduceSumSquare", {centred, axes}, none_is_none) / count};
}

Expr deviation_of(Builder& node, const Expr& variance) {
  return op("Sqrt", {variance + node.attributes().real("epsilon", 1e-5f)});
}

void batch_normalization(Builder& node) {
  const Expr x = node.input(0);
  const bool is_per_channel = node.attributes().flag("spatial", true);
  const auto parameter = [&](size_t index) {
    const Expr given = cast(node.input(index), x.type());
    return is_per_channel ? along_axis(given, x, 1) : given;
  };
  const bool trains = node.attributes().opset() >= 14 ? node.attributes().flag("training_mode") : node.wants_output(1);
  if (!trains) {
    const Expr factor = parameter(1) / deviation_of(node, parameter(4));
    return node.set_output(x * factor + (parameter(2) - parameter(3) * factor));
  }

  const auto [mean, centred, variance] =
      moments_of(x, is_per_channel ? concat({Ints{0}, axes_from(x, 2)}, 0) : list_of(node, {0}));
  const float momentum = node.attributes().real("momentum", 0.9f);
  const auto like = [&](size_t index, const Expr& value) {
    return cast(reshape(value, {shape_of(node.input(index))}), node.input(index).type());
  };
  const auto running = [&](size_t index, const Expr& now) {
    return node.input(index) * momentum + like(index, now) * (1.0 - momentum);
  };
  const Expr deviation = deviation_of(node, variance);
  node.set_outputs({centred * (parameter(1) / deviation) + parameter(2), running(3, mean), running(4, variance),
                    like(3, mean), like(4, 1 / deviation)});
}

void instance_normalization(Builder& node) {
  const Expr x = node.input(0);
  const auto [mean, centred, variance] = moments_of(x, axes_from(x, 2));
  node.set_output(centred * (along_axis(node.input(1), x, 1) / deviation_of(node, variance)) +
                  along_axis(node.input(2), x, 1));
}

void group_normalization(Builder& node) {
  const Expr x = node.input(0);
  const int64_t groups = node.attributes().count("num_groups");
  const Expr grouped =
      reshape(x, {size_along(x, 0), groups, size_along(x, 1) / groups, op("ReduceProd", {shape_of(x, 2)})});

  // Taking the pixels first and the channels of a group second keeps the tensor in whatever order it lies.
  const auto mean_of = [](const Expr& per_channel) { return op("ReduceMean", {per_channel, Ints{2}}); };
  const Expr centred = grouped - mean_of(op("ReduceMean", {grouped, Ints{3}}));
  const Expr variance = mean_of(op("ReduceSumSquare", {centred, Ints{3}})) / cast(size_along(grouped, 3), x.type());

  // Before opset 21, the scale and the bias have one value for each group, not for each channel.
  const auto parameter = [&](size_t index) { return reshape(node.input(index), {groups, -1, 1}); };
  node.set_output(reshape(centred * (parameter(1) / deviation_of(node, variance)) + parameter(2), {shape_of(x)}));
}

void mean_variance_normalization(Builder& node) {
  const Ints usual = node.attributes().flag("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3};
  const auto [mean, centred, variance] =
      moments_of(node.input(0), list_of(node, {node.attributes().find<Ints>("axes").value_or(usual)}));
  node.set_output(node.attributes().flag("normalize_variance", true) ? centred / (op("Sqrt", {variance}) + 1e-9f)
                                                                     : centred);
}

void lp_normalization(Builder& node) {
  const int64_t p = node.attributes().integer("p", 2);
  if (p != 1 && p != 2) fail(ErrorKind::InvalidModel, "attribute 'p' is {}, but must be 1 or 2", p);
  const Expr norm = op(p == 1 ? "ReduceL1" : "ReduceL2", {node.input(0), Ints{node.attributes().integer("axis", -1)}});
  node.set_output(node.input(0) / where(op("Equal", {norm, 0}), 1, norm));
}

void local_response_normalization(Builder& node) {
  constexpr int64_t kWidest = 4096;
  const Attributes& attributes = node.attributes();
  const Expr x = node.input(0);
  const int64_t size = attributes.count("size");
  if (size > kWidest) fail(ErrorKind::Unsupported, "its size is {}, and the limit is {}", size, kWidest);
  const Expr squares = op("Pad", {x * x, Ints{(size - 1) / 2, size / 2}, Argument(), Ints{1}});
  Arguments neighbours;
  for (int64_t offset = 0; offset < size; ++offset)
    neighbours.emplace_back(slice(squares, 1, offset, size_along(x, 1) + offset));
  const Expr base = op("Sum", neighbours) * (attributes.real("alpha", 1e-4f) / static_cast<double>(size)) +
                    attributes.real("bias", 1);
  node.set_output(x * op("Exp", {op("Log", {base}) * -attributes.real("beta", 0.75f)}));
}

Expr negative_log_likelihood(Builder& node, const Expr& log_probabilities) {
  enum class Total { Mean, Sum, None };
  const DataType type = log_probabilities.type();
  const Expr given = cast(node.input(1), DataType::Int64);
  const Expr is_ignored = op("Equal", {given, node.attributes().wide_integer("ignore_index", INT64_MIN)});
  const Expr labels = where(is_ignored, 0, given);
  const Expr chosen = squeeze(op("GatherElements", {log_probabilities, unsqueeze(labels, {1})}, {{"axis", 1}}), {1});
  const Expr weights = where(is_ignored, 0, node.input(2) ? gather(node.input(2), labels) : number(node, type, 1));
  const Expr losses = where(is_ignored, 0, op("Neg", {chosen * weights}));

  const auto sum = [](const Expr& x) { return op("ReduceSum", {x}, {{"keepdims", 0}}); };
  const auto total = node.attributes().choice<Total>("reduction", {"mean", "sum", "none"});
  return total == Total::None ? losses : total == Total::Sum ? sum(losses) : sum(losses) / sum(weights);
}

void softmax_cross_entropy(Builder& node) {
  const Expr log_probabilities = op("LogSoftmax", {node.input(0)}, {{"axis", 1}});
  node.set_outputs({negative_log_likelihood(node, log_probabilities), log_probabilities});
}

}  // namespace

void add_statistics(Registry& registry) {
  registry.compose("BatchNormalization", 5, {1, 5}, batch_normalization);
  registry.compose("InstanceNormalization", 3, 1, instance_normalization);
  registry.compose("GroupNormalization", 3, 1, group_normalization);
  registry.compose("MeanVarianceNormalization", 1, 1, mean_variance_normalization);
  registry.compose("LpNormalization", 1, 1, lp_normalization);
  registry.compose("LRN", 1, 1, local_response_normalization);
  registry.compose("SoftmaxCrossEntropyLoss", {2, 3}, {1, 2}, softmax_cross_entropy);
  registry.compose("NegativeLogLikelihoodLoss", {2, 3}, 1,
                   [](Builder& node) { node.set_output(negative_log_likelihood(node, node.input(0))); });
}

}  // namespace ortolan
