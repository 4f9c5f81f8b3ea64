// RNN, GRU and LSTM: one product for the inputs of all steps and directions, and then the recurrence.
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
  const auto batch_second = [&](const Expr& value) {
    return value && is_batch_first ? transpose(value, {1, 0, 2}) : value;
  };

  std::vector<Cell> cells{cell_of(node.attributes(), kind, 0, direction == Direction::Reverse)};
  if (direction == Direction::Both) cells.push_back(cell_of(node.attributes(), kind, 1, true));
  const int64_t sides = std::ssize(cells);
  const auto for_each_side = [&](size_t input) {
    const Expr fits = op("Equal", {size_along(node.input(input), 0), sides});
    return checked(node.input(input), fits, "weights need one entry for each direction");
  };

  const Expr weights = transpose(op("Flatten", {for_each_side(kW)}, {{"axis", 2}}), {1, 0});
  Expr projected = op("MatMul", {batch_second(node.input(kX)), weights});
  Expr inner = node.input(kPeepholes);
  if (node.input(kBias)) {
    const Expr both = reshape(for_each_side(kBias), {sides, 2, cells[0].gate_count(), -1});
    Expr state_bias = select(both, 1, 1);
    if (kind == Cell::Kind::Gated && cells[0].resets_after_product) {
      inner = select(state_bias, 1, 2);
      state_bias = op("Pad", {slice(state_bias, 1, 0, 2), Ints{0, 0, 0, 0, 1, 0}});
    }
    projected = projected + reshape(select(both, 1, 0) + state_bias, {-1});
  }
  const std::vector<Expr> outputs = node.add(make_recurrence(cells),
                                             {projected, node.input(kR), batch_second(node.input(kState)),
                                              batch_second(node.input(kMemory)), node.input(kLengths), inner},
                                             3);
  node.set_outputs({is_batch_first ? transpose(outputs[0], {2, 0, 1, 3}) : outputs[0], batch_second(outputs[1]),
                    batch_second(outputs[2])});
}

}  // namespace

void add_recurrent_layers(Registry& registry) {
  registry.compose("RNN", {3, 6}, {1, 2}, [](Builder& node) { recurrent_layer(node, Cell::Kind::Plain); });
  registry.compose("GRU", {3, 6}, {1, 2}, [](Builder& node) { recurrent_layer(node, Cell::Kind::Gated); });
  registry.compose("LSTM", {3, 8}, {1, 3}, [](Builder& node) { recurrent_layer(node, Cell::Kind::LongShortTerm); });
}

}  // namespace ortolan
