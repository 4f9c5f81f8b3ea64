#include <cmath>

#include "base/convert.h"
#include "ops/cast.h"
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

OperatorPtr hard_sigmoid(const Attributes& attributes) {
  const Coefficients coefficients{attributes.real("alpha", 0.2f), attributes.real("beta", 0.5f)};
  const auto meaning = [](double x, Coefficients c) { return unit_clamp(c.alpha * x + c.beta); };
  return std::make_shared<Pointwise>(attributes, unary<Floats>(meaning, Opcode::HardSigmoid, coefficients));
}

}  // namespace

void add_activations(Registry& registry) {
  add_pointwise(registry, "Relu",
                unary<Numbers>([]<class T>(T x) { return kRaise(x, T{0}); }, Opcode::Clamp, {0, HUGE_VAL}));
  add_pointwise(registry, "Sigmoid", unary<Floats>([](double x) { return 1 / (1 + std::exp(-x)); }, Opcode::Sigmoid));
  add_pointwise(registry, "Tanh", unary<Floats>([](double x) { return std::tanh(x); }, Opcode::Tanh));
  add_pointwise(registry, "Erf", unary<Floats>([](double x) { return std::erf(x); }, Opcode::Erf));
  add_pointwise(registry, "HardSwish",
                unary<Floats>([](double x) { return x * unit_clamp(x / 6 + 0.5); }, Opcode::HardSwish));
  registry.add("HardSigmoid", 1, 1, hard_sigmoid);
  registry.add<Clip>("Clip", {1, 3}).formerly_attribute(1, "min").formerly_attribute(2, "max");
}

}  // namespace ortolan
