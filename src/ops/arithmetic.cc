#include <cmath>

#include "base/convert.h"
#include "ops/elementwise.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// `value` in a type whose arithmetic wraps around, since signed overflow is undefined.
template <class T>
auto wrapping(T value) {
  if constexpr (std::integral<T>) {
    return static_cast<std::make_unsigned_t<decltype(+value)>>(value);
  } else {
    return value;
  }
}

constexpr auto kDivide = []<class T>(T a, T b) {
  if constexpr (std::integral<T>) {
    require(b != 0, "integer division of {} by zero", +a);
    if constexpr (std::signed_integral<T>)
      require(b != -1 || a != std::numeric_limits<T>::min(), "{} / -1 overflows", +a);
  }
  return a / b;
};

Dim divide_dims(const Dim& a, const Dim& b) {
  // Rounding down is rounding toward zero only for what is not negative.
  return a.is_non_negative() && b.is_number() && b.number() > 0 ? floor_div(a, b) : Dim::unknown();
}

// A NaN wins, as in NumPy.
constexpr auto kMinimum = [](auto a, auto b) { return a < b || std::isnan(a) ? a : b; };
constexpr auto kMaximum = [](auto a, auto b) { return a > b || std::isnan(a) ? a : b; };

constexpr auto kPower = []<class Base, class Exponent>(Base base, Exponent exponent) {
  if constexpr (std::integral<Base> && std::integral<Exponent>) {
    if (exponent >= 0) {  // Exact, where a double would drop the low bits.
      auto result = wrapping(Base{1});
      for (auto square = wrapping(base); exponent > 0; exponent /= 2, square *= square) {
        if (exponent % 2 == 1) result *= square;
      }
      return static_cast<Base>(result);
    }
  }
  return convert<Base>(std::pow(static_cast<double>(base), static_cast<double>(exponent)));
};

/// The one arithmetic operator whose inputs may differ in type.
class Pow final : public Elementwise {
 public:
  explicit Pow(const Attributes& attributes) {
    if (attributes.flag("broadcast")) legacy_axis_ = attributes.find<int64_t>("axis");
  }

  void infer_types(Inference& node) const override {
    node.require_type(0, Bases::contains);
    node.require_type(1, Numbers::contains);
    node.set_type(node.type(0));
  }

  std::optional<Program> as_program(const Inputs& inputs) const override {
    if (inputs.type(0) != DataType::Float32) return std::nullopt;
    const Tensor* exponent = inputs.constant(1);
    if (exponent != nullptr && exponent->element_count() == 1) {
      const double value = doubles_of(*exponent)[0];
      Program program = program_of({Opcode::Mul});
      if (value == 3) program.append({Opcode::Mul}, program.result(), 0);
      if (value == 2 || value == 3) return program;
    }
    if (inputs.type(1) != DataType::Float32) return std::nullopt;
    return program_of({Opcode::Pow}, 2);
  }

 private:
  using Bases = Floats::With<int32_t, int64_t>;

  void bind_loop(Binder& binder, const View& out, const Views& inputs) const override {
    Bases::visit(inputs[0]->type, [&]<class Base>() {
      Numbers::visit(inputs[1]->type, [&]<class Exponent>() {
        add_map_step(binder, map_kernel<decltype(kPower), Base, Base, Exponent>, {}, out, inputs);
      });
    });
  }
};

}  // namespace

void add_arithmetic(Registry& registry) {
  add_pointwise(registry, "Add",
                binary<Numbers>([](auto a, auto b) { return wrapping(a) + wrapping(b); }, Opcode::Add,
                                [](const Dim& a, const Dim& b) { return a + b; }));
  add_pointwise(registry, "Sub",
                binary<Numbers>([](auto a, auto b) { return wrapping(a) - wrapping(b); }, Opcode::Sub,
                                [](const Dim& a, const Dim& b) { return a - b; }));
  add_pointwise(registry, "Mul",
                binary<Numbers>([](auto a, auto b) { return wrapping(a) * wrapping(b); }, Opcode::Mul,
                                [](const Dim& a, const Dim& b) { return a * b; }));
  add_pointwise(registry, "Div", binary<Numbers>(kDivide, Opcode::Div, divide_dims));
  add_pointwise(registry, "Sqrt", unary<Floats>([](auto x) { return std::sqrt(x); }, Opcode::Sqrt));
  registry.add<Pow>("Pow", 2);
  registry.add<Pointwise>("Min", {1, Arity::kAny}, 1, binary<Numbers>(kMinimum, Opcode::Min));
  registry.add<Pointwise>("Max", {1, Arity::kAny}, 1, binary<Numbers>(kMaximum, Opcode::Max));
}

}  // namespace ortolan
