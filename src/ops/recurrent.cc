// RNN, GRU and LSTM: for each direction, one product for the inputs of all steps, and then the recurrence.
#include "ops/checked.h"
#include "ops/operators.h"
#include "ops/recurrence.h"

namespace ortolan {
namespace {

/// In the order of Activation::Kind, with the defaults of the coefficients that each takes.
struct ActivationEntry {
  std::string_view name;
  std::optional<float> alpha;
  std::optional<float> beta;
};

constexpr std::array<ActivationEntry, 11> kActivations{{
    {"sigmoid"},
    {"tanh"},
    {"relu"},
    {"affine", 1, 0},
    {"leakyrelu", 0.01f},
    {"thresholdedrelu", 1},
    {"scaledtanh", 1, 1},
    {"hardsigmoid", 0.2f, 0.5f},
    {"elu", 1},
    {"softsign"},
    {"softplus"},
}};

/// The lists of coefficients have entries only for the functions that take them.
std::vector<Activation> activations_of(const Attributes& attributes) {
  Reals alphas = attributes.reals("activation_alpha");
  Reals betas = attributes.reals("activation_beta");
  const auto take = [](Reals& list, std::optional<float> otherwise) -> double {
    if (!otherwise || list.empty()) return otherwise.value_or(0);
    const float first = list.front();
    list.erase(list.begin());
    return first;
  };
  std::vector<Activation> activations;
  for (std::string name : attributes.texts("activations")) {
    std::ranges::transform(name, name.begin(), [](char letter) { return letter | 0x20; });
    const auto* entry = std::ranges::find(kActivations, name, &ActivationEntry::name);
    if (entry == kActivations.end()) fail(ErrorKind::InvalidModel, "there is no activation '{}'", name);
    activations.push_back({static_cast<Activation::Kind>(entry - kActivations.begin()), take(alphas, entry->alpha),
                           take(betas, entry->beta)});
  }
  return activations;
}

Cell cell_of(const Attributes& attributes, Cell::Kind kind, size_t direction, bool runs_backward) {
  using enum Activation::Kind;
  Cell cell{kind,
            {{kind == Cell::Kind::Plain ? Tanh : Sigmoid}, {Tanh}, {Tanh}},
            attributes.find<float>("clip"),
            runs_backward,
            attributes.flag("linear_before_reset"),
            attributes.flag("input_forget")};
  if (cell.clip && !(*cell.clip >= 0))
    fail(ErrorKind::InvalidModel, "attribute 'clip' is {}, but cannot be negative", *cell.clip);
  const std::vector<Activation> given = activations_of(attributes);
  if (given.empty()) return cell;
  if (given.size() < (direction + 1) * cell.activation_count()) {
    fail(ErrorKind::InvalidModel, "attribute 'activations' needs {} for each direction", cell.activation_count());
  }
  const auto own = std::span(given).subspan(direction * cell.activation_count(), cell.activation_count());
  cell.activations.assign(own.begin(), own.end());
  return cell;
}

void recurrent_layer(Builder& node, Cell::Kind kind) {
  enum : size_t { kX, kW, kR, kBias, kLengths, kState, kMemory, kPeepholes };
  enum class Direction { Forward, Reverse, Both };
  const auto direction = node.attributes().choice<Direction>("direction", {"forward", "reverse", "bidirectional"});
  const bool is_batch_first = node.attributes().flag("layout");
  const int64_t state_axis = is_batch_first ? 1 : 0;
  const Expr x = is_batch_first ? transpose(node.input(kX), {1, 0, 2}) : node.input(kX);

  const int64_t sides = direction == Direction::Both ? 2 : 1;
  std::array<Arguments, 3> results;
  for (int64_t side = 0; side < sides; ++side) {
    const Cell cell = cell_of(node.attributes(), kind, side, direction == Direction::Reverse || side == 1);
    const auto own = [&](size_t input, int64_t axis = 0) {
      const Expr all = node.input(input);
      if (!all) return all;
      const Expr fits = op("Equal", {size_along(all, axis), sides});
      return select(checked(all, fits, "weights and states need one entry for each direction"), axis, side);
    };
    Expr projected = op("MatMul", {x, transpose(own(kW), {1, 0})});
    Expr inner = own(kPeepholes);
    if (node.input(kBias)) {
      const Expr both = reshape(own(kBias), {2, cell.gate_count(), -1});
      Expr state_bias = select(both, 0, 1);
      if (cell.resets_after_product) {
        inner = select(state_bias, 0, 2);
        state_bias = op("Pad", {slice(state_bias, 0, 0, 2), Ints{0, 0, 1, 0}});
      }
      projected = projected + reshape(select(both, 0, 0) + state_bias, {-1});
    }
    const std::vector<Expr> outputs = node.add(make_recurrence(cell),
                                               {projected, transpose(own(kR), {1, 0}), own(kState, state_axis),
                                                own(kMemory, state_axis), node.input(kLengths), inner},
                                               3);
    for (size_t index = 0; index < 3; ++index)
      results[index].emplace_back(unsqueeze(outputs[index], {index == 0 ? 1 : state_axis}));
  }
  const Expr all_states = concat(results[0], 1);
  node.set_outputs({is_batch_first ? transpose(all_states, {2, 0, 1, 3}) : all_states, concat(results[1], state_axis),
                    concat(results[2], state_axis)});
}

}  // namespace

void add_recurrent_layers(Registry& registry) {
  registry.compose("RNN", {3, 6}, {1, 2}, [](Builder& node) { recurrent_layer(node, Cell::Kind::Plain); });
  registry.compose("GRU", {3, 6}, {1, 2}, [](Builder& node) { recurrent_layer(node, Cell::Kind::Gated); });
  registry.compose("LSTM", {3, 8}, {1, 3}, [](Builder& node) { recurrent_layer(node, Cell::Kind::LongShortTerm); });
}

}  // namespace ortolan
