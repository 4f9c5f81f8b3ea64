// Formulas that have a kernel of their own. Each holds for float32, and only where no constant in it adds an axis.
#include <cmath>
#include <numbers>

#include "graph/pattern.h"
#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/normalization.h"
#include "ops/reduce.h"
#include "ops/views.h"
#include "rewrite/rewrite.h"

namespace ortolan {
namespace {

using P = Pattern;

bool is_float32(const Value& value) {
  return value.info.type == DataType::Float32;
}

/// Calls `rewrite` on each match of `pattern`.
void for_each_match(Graph& graph, const Pattern& pattern, FunctionRef<void(Node&, const Match&)> rewrite) {
  graph.edit([&](Node& node) {
    if (!is_float32(node.output())) return;
    if (const std::optional<Match> match = pattern.match(node)) rewrite(node, *match);
  });
}

bool same_rank(const Value& a, const Value& b) {
  return a.rank() && a.rank() == b.rank();
}

Pattern scaled(const Pattern& x, double factor) {
  return P::either({x * factor, x / (1 / factor)});
}

bool is_mean_of_last_axis(const Node& node) {
  const auto* mean = node.as<Reduce>();
  const std::optional<size_t> rank = node.inputs[0]->rank();
  return rank > 0U && mean->keeps_axes() && mean->axes(node.input_infos()) == Axes{*rank - 1};
}

bool is_softmax_of_last_axis(const Node& node) {
  const std::optional<size_t> rank = node.inputs[0]->rank();
  return rank && node.as<Softmax>()->row_axes(*rank).first == *rank - 1;
}

/// Moves a per-column Mul or Add after a normalization into its input `slot`, if it has only those before.
void absorb_row_operand(Graph& graph, const std::string& norm_type, const std::string& type, size_t slot) {
  const P norm =
      P::node(norm_type, {}, [=](const Node& node) { return node.inputs.size() == slot && node.outputs.size() == 1; });
  const P row = P::any([](const Value& value) { return value.is_constant() && value.rank() == 1U; });
  for_each_match(graph, P::node(type, {norm, row}), [&](Node& node, const Match& match) {
    const Node& producer = *match[norm]->producer;
    const std::optional<Dims>& shape = match[norm]->info.shape;
    if (!shape || shape->empty() || shape->back() != match[row]->info.shape->back()) return;
    std::vector<Value*> inputs = producer.inputs;
    inputs.push_back(match[row]);
    graph.redefine(node, producer.type, producer.op, std::move(inputs));
  });
}

/// `x`, perhaps cast to narrow floats and back. Models of narrow floats do that around a softmax in float32.
Pattern optionally_rounded(const Pattern& x) {
  const auto narrows = [](const Node& node) { return is_narrow_float(node.output().info.type); };
  const auto widens = [](const Node& node) { return is_float32(node.output()); };
  const auto rounded = [&](const Pattern& of) { return P::node("Cast", {P::node("Cast", {of}, narrows)}, widens); };
  return P::either({rounded(rounded(x)), rounded(x), x});
}

/// `inner`, or `inner` times or over a constant.
class OptionallyScaled {
 public:
  explicit OptionallyScaled(const Pattern& inner) : pattern_(P::either({inner * factor_, inner / divisor_, inner})) {}

  const Pattern& pattern() const { return pattern_; }

  double scale(const Match& match) const {
    const auto value_of = [&](const Pattern& part) {
      return match[part] == nullptr ? 1 : scalar_of(*match[part]).value_or(1);
    };
    return value_of(factor_) / value_of(divisor_);
  }

 private:
  static bool is_plain_scale(const Value& value) {
    const double size = std::fabs(scalar_of(value).value_or(0));
    return size > 1e-6 && size < 1e6 && value.rank() <= 2U;
  }

  Pattern factor_ = P::any(is_plain_scale);
  Pattern divisor_ = P::any(is_plain_scale);
  Pattern pattern_;
};

}  // namespace

void recognize_activations(Graph& graph) {
  const P x = P::any();
  const auto recognize = [&](const Pattern& formula, const std::string& type, Opcode opcode) {
    for_each_match(graph, formula, [&](Node& node, const Match& match) {
      if (same_rank(*match[x], node.output()))
        graph.redefine(node, type, std::make_shared<Chain>(program_of({opcode})), {match[x]});
    });
  };
  const P twice_phi = P::node("Erf", {scaled(x, 1 / std::numbers::sqrt2)}) + 1;
  recognize(P::either({scaled(x * twice_phi, 0.5), scaled(x, 0.5) * twice_phi, x * scaled(twice_phi, 0.5)}), "Gelu",
            Opcode::Gelu);
  recognize(x * P::node("Sigmoid", {x}), "Silu", Opcode::Silu);
}

void recognize_layer_normalization(Graph& graph) {
  const auto mean = [](const Pattern& of) { return P::node("ReduceMean", {of}, is_mean_of_last_axis); };
  const P x = P::any();
  const P epsilon = P::any([](const Value& value) { return scalar_of(value).has_value(); });
  const P centre = mean(x);
  const auto mean_square_of = [&](const Pattern& of) { return mean(P::either({P::node("Pow", {of, 2}), of * of})); };
  const auto recognize = [&](const Pattern& numerator, const Pattern& mean_square, bool subtracts_mean) {
    const std::string type = subtracts_mean ? "LayerNormalization" : "RMSNormalization";
    const P deviation = P::node("Sqrt", {mean_square + epsilon});
    const P inverse = P::either({1 / deviation, P::node("Reciprocal", {deviation})});
    for_each_match(graph, P::either({numerator / deviation, numerator * inverse}), [&](Node& node, const Match& match) {
      if (!same_rank(*match[x], node.output())) return;
      const auto op = std::make_shared<LayerNormalization>(
          -1, static_cast<float>(scalar_of(*match[epsilon]).value_or(0)), subtracts_mean);
      graph.redefine(node, type, op, {match[x]});
    });
    absorb_row_operand(graph, type, "Mul", 1);
    absorb_row_operand(graph, type, "Add", 2);
  };
  recognize(x - centre, mean_square_of(x - centre), true);
  recognize(x, mean_square_of(x), false);
}

void recognize_attention(Graph& graph) {
  const auto matrices = [] { return P::any([](const Value& value) { return value.rank() >= 2U; }); };
  const P q = matrices();
  const P k = matrices();
  const P v = matrices();
  const P mask = P::any();
  const OptionallyScaled queries(q);
  const OptionallyScaled keys(k);
  const OptionallyScaled scores(P::node("MatMul", {queries.pattern(), keys.pattern()}));
  const P masked = P::either({scores.pattern() + mask, scores.pattern()});
  const P logits = optionally_rounded(masked);
  const P weights = P::node("Softmax", {logits}, is_softmax_of_last_axis);
  const P zero = P::any([](const Value& value) { return scalar_of(value) == 0 && value.rank() <= 2U; });
  const P guarded = P::node("Where", {P::node("IsNaN", {weights}), zero, weights});
  const P final_weights = P::either({guarded, weights});
  const P shares = optionally_rounded(final_weights);

  for_each_match(graph, P::node("MatMul", {shares, v}), [&](Node& node, const Match& match) {
    // In a model of float32, a rounding is there because it is wanted.
    const bool has_casts = match[logits] != match[masked] || match[shares] != match[final_weights];
    if (has_casts && !(match[masked]->narrow_type && match[shares]->narrow_type)) return;
    const auto scale = static_cast<float>(queries.scale(match) * keys.scale(match) * scores.scale(match));
    const auto op = std::make_shared<ScaledAttention>(scale, match[guarded] != nullptr);
    graph.redefine(node, "Attention", op, {match[q], match[k], match[v], match[mask]});
  });

  // Heads are merged by a Transpose and a Reshape, which cost nothing if the result already lies that way.
  graph.edit([](Node& node) {
    const auto* transpose = node.as<Transpose>();
    if (transpose == nullptr || !node.inputs[0]->rank()) return;
    Node* producer = node.inputs[0]->producer;
    if (const auto* attention = producer == nullptr ? nullptr : producer->as<ScaledAttention>()) {
      producer->op = attention->with_output_order(transpose->order(*node.inputs[0]->rank()));
    }
  });
}

}  // namespace ortolan
