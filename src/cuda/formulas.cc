#include "cuda/formulas.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/fail.h"

namespace ortolan::cuda {
namespace {

constexpr auto kFormulas = std::to_array<std::pair<Opcode, std::string_view>>({
    {Opcode::Add, "a + b"},
    {Opcode::Sub, "a - b"},
    {Opcode::Mul, "a * b"},
    {Opcode::Div, "a / b"},
    {Opcode::Min, "minimum(a, b)"},
    {Opcode::Max, "maximum(a, b)"},
    {Opcode::Pow, "powf(a, b)"},
    {Opcode::PRelu, "a < 0 ? a * b : a"},
    {Opcode::Quantize, "clamp(rintf(a) + b, alpha, beta)"},
    {Opcode::Identity, "a"},
    {Opcode::Scale, "a * alpha"},
    {Opcode::Clamp, "clamp(a, alpha, beta)"},
    {Opcode::HardSigmoid, "clamp(a * alpha + beta, 0, 1)"},
    {Opcode::HardSwish, "a * clamp(a * (1.0f / 6) + 0.5f, 0, 1)"},
    {Opcode::LeakyRelu, "a < 0 ? a * alpha : a"},
    {Opcode::Abs, "fabsf(a)"},
    {Opcode::Neg, "-a"},
    {Opcode::Floor, "floorf(a)"},
    {Opcode::Ceil, "ceilf(a)"},
    {Opcode::Round, "rintf(a)"},
    {Opcode::Sigmoid, "sigmoid(a)"},
    {Opcode::Silu, "a * sigmoid(a)"},
    {Opcode::Tanh, "tanhf(a)"},
    {Opcode::Erf, "erff(a)"},
    {Opcode::Gelu, "0.5f * a * (1 + erff(a * 0.707106781f))"},
    {Opcode::TanhGelu, "a * sigmoid(a * (1.59576912f + 0.0713548163f * a * a))"},
    {Opcode::Sqrt, "sqrtf(a)"},
    {Opcode::Reciprocal, "1 / a"},
    {Opcode::Exp, "expf(a)"},
    {Opcode::Log, "logf(a)"},
    {Opcode::Elu, "a > 0 ? a * beta : expm1f(a) * alpha"},
    {Opcode::Softplus, "maximum(a, 0.0f) + log1pf(expf(-fabsf(a)))"},
    {Opcode::Sin, "sinf(a)"},
    {Opcode::Cos, "cosf(a)"},
});
static_assert(kFormulas.size() == static_cast<size_t>(Opcode::Cos) + 1);

// A kernel that ends with one has them all, so that a few kernels serve all the layers of any model.
constexpr std::array kActivations{Opcode::Scale,     Opcode::Clamp,     Opcode::HardSigmoid,
                                  Opcode::HardSwish, Opcode::LeakyRelu, Opcode::Sigmoid,
                                  Opcode::Silu,      Opcode::Gelu,      Opcode::TanhGelu};

}  // namespace

std::string_view formula_of(Opcode opcode) {
  return std::ranges::find(kFormulas, opcode, [](const auto& row) { return row.first; })->second;
}

std::string_view formula_of(PrimitiveTask::Kind kind) {
  using enum PrimitiveTask::Kind;
  switch (kind) {
    case Cast:
      return "x1";
    case Where:
      return "x1 ? x2 : x3";
    case Equal:
      return "x1 == x2";
    case Less:
      return "x1 < x2";
    case LessOrEqual:
      return "x1 <= x2";
    case Greater:
      return "x1 > x2";
    case GreaterOrEqual:
      return "x1 >= x2";
    case And:
      return "x1 && x2";
    case Or:
      return "x1 || x2";
    case Xor:
      return "x1 != x2";
    case Not:
      return "!x1";
    case IsNaN:
      return "x1 != x1";
    case Add:
      return "0ULL + x1 + x2";
    case Sub:
      return "0ULL + x1 - x2";
    case Mul:
      return "1ULL * x1 * x2";
    case Min:
      return "minimum(x1, x2)";
    case Max:
      return "maximum(x1, x2)";
  }
  return "";
}

std::string_view type_in_kernels(DataType type) {
  using enum DataType;
  static const std::map<DataType, std::string_view> kNames{
      {Float32, "float"},    {Float16, "Half"},        {BFloat16, "BFloat16"}, {Bool, "bool"},
      {Int8, "signed char"}, {UInt8, "unsigned char"}, {Int16, "short"},       {UInt16, "unsigned short"},
      {Int32, "int"},        {UInt32, "unsigned"},     {Int64, "Int"},         {UInt64, "unsigned long long"}};
  const auto found = kNames.find(type);
  if (found == kNames.end()) fail(ErrorKind::Unsupported, "a GPU's kernels do not take {}", type);
  return found->second;
}

bool is_activation(Opcode opcode) {
  return std::ranges::count(kActivations, opcode) > 0;
}

std::string definition_of_activate() {
  std::string cases;
  for (const Opcode opcode : kActivations)
    cases += text("    case {}: for (float& a : floats.elements) a = {}; break;\n", static_cast<int>(opcode),
                  formula_of(opcode));
  return text(R"(
template <int Width>
void activate(Pack<float, Width>& floats, int opcode, float alpha, float beta) {{
  switch (opcode) {{
{}  }}
}}
)",
              cases);
}

}  // namespace ortolan::cuda
