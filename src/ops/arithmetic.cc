#include <cmath>

#include "base/scalars.h"
#include "ops/compose.h"
#include "ops/elementwise.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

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

/// With the sign of the dividend, as in C.
constexpr auto kRemainder = []<class T>(T a, T b) {
  if constexpr (std::integral<T>) {
    require(b != 0, "integer remainder of {} by zero", +a);
    return std::signed_integral<T> && b == static_cast<T>(-1) ? T{0} : static_cast<T>(a % b);
  } else {
    return std::fmod(a, b);
  }
};

/// With the sign of the divisor, as in Python.
constexpr auto kModulo = []<class T>(T a, T b) {
  const T rest = kRemainder(a, b);
  return rest != 0 && std::less()(rest, T{0}) != std::less()(b, T{0}) ? static_cast<T>(rest + b) : rest;
};

OperatorPtr mod(const Attributes& attributes) {
  const auto on_dims = [](const Dim& a, const Dim& b) { return a - divide_dims(a, b) * b; };
  return std::make_shared<Pointwise>(attributes, attributes.flag("fmod")
                                                     ? binary<Numbers>(kRemainder)
                                                     : binary<Numbers>(kModulo, std::nullopt, on_dims));
}

OperatorPtr bit_shift(const Attributes& attributes) {
  using Unsigned = TypeList<uint8_t, uint16_t, uint32_t, uint64_t>;
  const auto left = []<class T>(T x, T count) { return count < 8 * sizeof(T) ? wrapping(x) << count : 0; };
  const auto right = []<class T>(T x, T count) { return count < 8 * sizeof(T) ? wrapping(x) >> count : 0; };
  const bool goes_right = attributes.choice<bool>("direction", {"LEFT", "RIGHT"});
  return std::make_shared<Pointwise>(attributes, goes_right ? binary<Unsigned>(right) : binary<Unsigned>(left));
}

constexpr auto kNegate = []<class T>(T x) {
  if constexpr (std::integral<T>) {
    return static_cast<T>(0 - wrapping(x));
  } else {
    return -x;
  }
};

void mean(Builder& node) {
  node.set_output(op("Sum", node.arguments()) / node.input_count());
}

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
  using Primitive = PrimitiveTask::Kind;
  add_pointwise(registry, "Add", binary<Numbers>(kAdd, Opcode::Add, [](const Dim& a, const Dim& b) {
                                   return a + b;
                                 }).on_devices(Primitive::Add));
  add_pointwise(registry, "Sub",
                binary<Numbers>([](auto a, auto b) { return wrapping(a) - wrapping(b); }, Opcode::Sub,
                                [](const Dim& a, const Dim& b) { return a - b; })
                    .on_devices(Primitive::Sub));
  add_pointwise(registry, "Mul", binary<Numbers>(kMultiply, Opcode::Mul, [](const Dim& a, const Dim& b) {
                                   return a * b;
                                 }).on_devices(Primitive::Mul));
  add_pointwise(registry, "Div", binary<Numbers>(kDivide, Opcode::Div, divide_dims));
  add_pointwise(registry, "Neg", unary<Numbers>(kNegate, Opcode::Neg));
  add_pointwise(registry, "Abs", unary<Numbers>([](auto x) { return std::signbit(x) ? kNegate(x) : x; }, Opcode::Abs));
  add_pointwise(registry, "Sign", unary<Numbers>([]<class T>(T x) {
                  return x > 0 ? T{1} : std::less()(x, T{0}) ? static_cast<T>(-1) : x;
                }));
  add_pointwise(registry, "BitwiseAnd", binary<Integers>(std::bit_and()));
  add_pointwise(registry, "BitwiseOr", binary<Integers>(std::bit_or()));
  add_pointwise(registry, "BitwiseXor", binary<Integers>(std::bit_xor()));
  add_pointwise(registry, "BitwiseNot", unary<Integers>(std::bit_not()));
  registry.add("BitShift", 2, 1, bit_shift);
  registry.add("Mod", 2, 1, mod);
  registry.add<Pointwise>("Sum", {1, Arity::kAny}, 1, binary<Numbers>(kAdd, Opcode::Add));
  registry.compose("Mean", {1, Arity::kAny}, 1, mean);
  registry.add<Pow>("Pow", 2);
  registry.add<Pointwise>("Min", {1, Arity::kAny}, 1,
                          binary<Numbers>(kMinimum, Opcode::Min, [](const Dim& a, const Dim& b) {
                            return min(a, b);
                          }).on_devices(Primitive::Min));
  registry.add<Pointwise>("Max", {1, Arity::kAny}, 1,
                          binary<Numbers>(kMaximum, Opcode::Max, [](const Dim& a, const Dim& b) {
                            return max(a, b);
                          }).on_devices(Primitive::Max));
}

}  // namespace ortolan
