#include <cmath>
#include <numbers>

#include "base/scalars.h"
#include "ops/cast.h"
#include "ops/compose.h"
#include "ops/elementwise.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// With crossed bounds the upper one wins. A NaN passes.
constexpr auto kRaise = [](auto x, auto low) { return x < low ? low : x; };
constexpr auto kLower = [](auto x, auto high) { return x > high ? high : x; };

double unit_clamp(double x) {
  return kLower(kRaise(x, 0.0), 1.0);
}

class Clip final : public Elementwise {
 public:
  explicit Clip(const Attributes& attributes) : bounds_were_attributes_(attributes.opset() < 11) {}

  void infer_types(Inference& node) const override {
    node.require_type(0, Numbers::contains);
    if (!bounds_were_attributes_) node.require_same_type();
    node.set_type(node.type(0));
  }

  void infer_shapes(Inference& node) const override {
    for (const size_t bound : {kLow, kHigh}) {
      require(!node.has(bound) || may_equal(product(node.shape(bound)), 1), "each bound must be a single number");
    }
    node.set_shape(node.shape(0));
  }

  std::optional<Program> as_program(const Inputs& inputs) const override {
    const auto bound = [&](size_t index, float otherwise) -> std::optional<float> {
      if (!inputs.has(index)) return otherwise;
      const Tensor* constant = inputs.constant(index);
      if (constant == nullptr || constant->element_count() != 1) return std::nullopt;
      return static_cast<float>(doubles_of(*constant)[0]);
    };
    const std::optional<float> low = bound(kLow, -kInfinity);
    const std::optional<float> high = bound(kHigh, kInfinity);
    if (inputs.type(0) != DataType::Float32 || !low || !high) return std::nullopt;
    return program_of({Opcode::Clamp, *low, *high});
  }

 private:
  static constexpr size_t kLow = 1;
  static constexpr size_t kHigh = 2;

  void bind_loop(Binder& binder, const View& out, const Views& inputs) const override {
    const View* x = inputs[0];
    for (size_t index = kLow; index < inputs.size(); ++index) {
      if (inputs[index] == nullptr) continue;
      const View& bound = cast(binder, binder.view(*inputs[index], {}, {}), out.type);
      const View& result = index + 1 == inputs.size() ? out : binder.temporary(out.type, out.shape);
      const auto loop = index == kLow ? loop_for<Numbers, decltype(kRaise), 2> : loop_for<Numbers, decltype(kLower), 2>;
      add_map_step(binder, loop(out.type).kernel, {}, result, {x, &bound});
      x = &result;
    }
    binder.copy(out, *x);
  }

  bool bounds_were_attributes_;
};

/// A function of the node's attributes "alpha" and `second`, with their defaults.
template <class Meaning>
OperatorEntry::Factory with_coefficients(Meaning meaning, Opcode opcode, float alpha, const char* second = "",
                                         float beta = 1) {
  return [=](const Attributes& attributes) {
    const Coefficients coefficients{attributes.real("alpha", alpha), attributes.real(second, beta)};
    return std::make_shared<Pointwise>(attributes, unary<Floats>(meaning, opcode, coefficients));
  };
}

constexpr auto kElu = [](double x, Coefficients c) { return x > 0 ? c.beta * x : c.alpha * std::expm1(x); };

OperatorPtr selu(const Attributes& attributes) {
  const bool is_first_version = attributes.opset() < 6;
  const double gamma = attributes.real("gamma", is_first_version ? 1.0507f : 1.05070102f);
  const double alpha = attributes.real("alpha", is_first_version ? 1.6732f : 1.67326319f);
  return std::make_shared<Pointwise>(attributes, unary<Floats>(kElu, Opcode::Elu, {alpha * gamma, gamma}));
}

OperatorPtr gelu(const Attributes& attributes) {
  const auto exact = [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); };
  const auto approximate = [](double x) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  };
  const bool uses_tanh = attributes.choice<bool>("approximate", {"none", "tanh"});
  return std::make_shared<Pointwise>(
      attributes, uses_tanh ? unary<Floats>(approximate, Opcode::TanhGelu) : unary<Floats>(exact, Opcode::Gelu));
}

void prelu(Builder& node) {
  const auto meaning = []<class T>(T x, T slope) {
    return std::less()(x, T{0}) ? static_cast<T>(kMultiply(x, slope)) : x;
  };
  const Expr x = node.input(0);
  Expr slope = node.input(1);
  if (node.attributes().opset() < 7 && slope.rank() == 1 && x.rank() > 1) slope = along_axis(slope, x, 1);
  node.set_outputs(
      node.add(std::make_shared<Pointwise>(Attributes(), binary<Numbers>(meaning, Opcode::PRelu)), {x, slope}));
}

void celu(Builder& node) {
  const float alpha = node.attributes().real("alpha", 1);
  const Expr x = node.input(0);
  node.set_output(alpha > 0 ? op("Elu", {x / alpha}) * alpha
                            : op("Relu", {x}) + op("Min", {(op("Exp", {x / alpha}) - 1) * alpha, 0}));
}

void shrink(Builder& node) {
  const Expr given = node.input(0);
  const Expr x = as_real(given);
  const float bias = node.attributes().real("bias", 0);
  const float limit = node.attributes().real("lambd", 0.5f);
  node.set_output(cast(where(less(x, -limit), x + bias, where(less(limit, x), x - bias, 0)), given.type()));
}

/// Adds a composition of one input and the attribute "alpha", whose default is 1.
void add_formula(Registry& registry, std::string name, Expr (*formula)(const Expr& x, float alpha)) {
  registry.compose(std::move(name), 1, 1, [formula](Builder& node) {
    node.set_output(formula(node.input(0), node.attributes().real("alpha", 1)));
  });
}

}  // namespace

void add_activations(Registry& registry) {
  add_pointwise(registry, "Relu",
                unary<Numbers>([]<class T>(T x) { return kRaise(x, T{0}); }, Opcode::Clamp, {0, HUGE_VAL}));
  add_pointwise(registry, "Sigmoid", unary<Floats>([](double x) { return 1 / (1 + std::exp(-x)); }, Opcode::Sigmoid));
  add_pointwise(registry, "HardSwish",
                unary<Floats>([](double x) { return x * unit_clamp(x / 6 + 0.5); }, Opcode::HardSwish));
  add_pointwise(
      registry, "Softplus",
      unary<Floats>([](double x) { return kRaise(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }, Opcode::Softplus));

  const auto hard_sigmoid = [](double x, Coefficients c) { return unit_clamp(c.alpha * x + c.beta); };
  const auto leaky_relu = [](double x, Coefficients c) { return x < 0 ? c.alpha * x : x; };
  registry.add("HardSigmoid", 1, 1, with_coefficients(hard_sigmoid, Opcode::HardSigmoid, 0.2f, "beta", 0.5f));
  registry.add("LeakyRelu", 1, 1, with_coefficients(leaky_relu, Opcode::LeakyRelu, 0.01f));
  registry.add("Elu", 1, 1, with_coefficients(kElu, Opcode::Elu, 1));
  registry.add("Selu", 1, 1, selu);
  registry.add("Gelu", 1, 1, gelu);
  registry.add<Clip>("Clip", {1, 3}).formerly_attribute(1, "min").formerly_attribute(2, "max");

  registry.compose("PRelu", 2, 1, prelu);
  registry.compose("Celu", 1, 1, celu);
  registry.compose("Shrink", 1, 1, shrink);
  add_formula(registry, "Mish", [](const Expr& x, float) { return x * op("Tanh", {op("Softplus", {x})}); });
  add_formula(registry, "Softsign", [](const Expr& x, float) { return x / (op("Abs", {x}) + 1); });
  add_formula(registry, "Swish", [](const Expr& x, float alpha) { return x * op("Sigmoid", {x * alpha}); });
  add_formula(registry, "ThresholdedRelu", [](const Expr& x, float alpha) { return where(less(alpha, x), x, 0); });
}

}  // namespace ortolan
