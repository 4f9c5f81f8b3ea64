// The functions of real analysis.
#include <cmath>

#include "ops/elementwise.h"
#include "ops/operators.h"

namespace ortolan {

void add_functions(Registry& registry) {
  const auto add = [&](std::string name, auto meaning, std::optional<Opcode> opcode = std::nullopt) {
    add_pointwise(registry, std::move(name), unary<Floats>(meaning, opcode));
  };
  add("Floor", [](auto x) { return std::floor(x); }, Opcode::Floor);
  add("Ceil", [](auto x) { return std::ceil(x); }, Opcode::Ceil);
  add("Round", [](auto x) { return std::nearbyint(x); }, Opcode::Round);
  add("Reciprocal", [](auto x) { return 1 / x; }, Opcode::Reciprocal);
  add("Sqrt", [](auto x) { return std::sqrt(x); }, Opcode::Sqrt);
  add("Exp", [](auto x) { return std::exp(x); }, Opcode::Exp);
  add("Log", [](auto x) { return std::log(x); }, Opcode::Log);
  add("Sin", [](auto x) { return std::sin(x); }, Opcode::Sin);
  add("Cos", [](auto x) { return std::cos(x); }, Opcode::Cos);
  add("Tanh", [](auto x) { return std::tanh(x); }, Opcode::Tanh);
  add("Tan", [](auto x) { return std::tan(x); });
  add("Asin", [](auto x) { return std::asin(x); });
  add("Acos", [](auto x) { return std::acos(x); });
  add("Atan", [](auto x) { return std::atan(x); });
  add("Sinh", [](auto x) { return std::sinh(x); });
  add("Cosh", [](auto x) { return std::cosh(x); });
  add("Asinh", [](auto x) { return std::asinh(x); });
  add("Acosh", [](auto x) { return std::acosh(x); });
  add("Atanh", [](auto x) { return std::atanh(x); });
  add_pointwise(registry, "Erf", unary<Numbers>([](auto x) { return std::erf(x); }, Opcode::Erf));
}

}  // namespace ortolan
