#include "kernels/simd/math.h"
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

/// Calls `use(reader)`, where `reader(row)(column, access)` gives a vector of the operand.
template <class Use>
HWY_INLINE void with_reader(const Operand operand, const Use& use) {
  if (operand.column_stride == 0) {
    use([=](int64_t row) {
      const Vec repeated = splat(operand.data[row * operand.row_stride]);
      return [=](int64_t, auto) { return repeated; };
    });
  } else {
    use([=](int64_t row) {
      const float* start = operand.data + row * operand.row_stride;
      return [=](int64_t column, auto access) { return access.load(start + column); };
    });
  }
}

template <class Operation, class... Readers>
HWY_NOINLINE HWY_FLATTEN void map_rows(const Operation operation, const Block out, const Readers... readers) {
  for (int64_t row = 0; row < out.rows; ++row) {
    float* to = out.data + row * out.row_stride;
    const auto map_row = [&](const auto... read) {
      for_each_vector(0, out.columns, [&](int64_t column, auto access) {
        access.store(operation(read(column, access)...), to + column);
      });
    };
    map_row(readers(row)...);
  }
}

Vec power(Vec base, Vec exponent) {
  HWY_ALIGN float bases[kLanes];
  HWY_ALIGN float exponents[kLanes];
  hn::Store(base, kTag, bases);
  hn::Store(exponent, kTag, exponents);
  for (int64_t lane = 0; lane < kLanes; ++lane) bases[lane] = __builtin_powf(bases[lane], exponents[lane]);
  return hn::Load(kTag, bases);
}

HWY_INLINE Vec hard_sigmoid(Vec x, float slope, float offset) {
  return clamp(hn::MulAdd(x, splat(slope), splat(offset)), splat(0), splat(1));
}

HWY_INLINE Vec gelu(Vec x) {
  const Vec half = hn::Mul(x, splat(0.5f));
  return hn::MulAdd(half, erf(hn::Mul(x, splat(0.707106781f))), half);
}

}  // namespace

void elementwise(const Function& function, const Operand& a, const Operand& b, const Block& out) {
  const auto unary = [&](auto operation) { with_reader(a, [&](auto x) { map_rows(operation, out, x); }); };
  const auto binary = [&](auto operation) {
    with_reader(a, [&](auto x) { with_reader(b, [&](auto y) { map_rows(operation, out, x, y); }); });
  };
  const float alpha = function.alpha;
  const float beta = function.beta;

  switch (function.opcode) {
    case Opcode::Add:
      return binary([](Vec x, Vec y) { return hn::Add(x, y); });
    case Opcode::Sub:
      return binary([](Vec x, Vec y) { return hn::Sub(x, y); });
    case Opcode::Mul:
      return binary([](Vec x, Vec y) { return hn::Mul(x, y); });
    case Opcode::Div:
      return binary([](Vec x, Vec y) { return hn::Div(x, y); });
    case Opcode::Min:
      return binary([](Vec x, Vec y) { return minimum(x, y); });
    case Opcode::Max:
      return binary([](Vec x, Vec y) { return maximum(x, y); });
    case Opcode::Pow:
      return binary([](Vec x, Vec y) { return power(x, y); });
    case Opcode::Identity:
      return unary([](Vec x) { return x; });
    case Opcode::Scale:
      return unary([=](Vec x) { return hn::Mul(x, splat(alpha)); });
    case Opcode::Clamp:
      return unary([=](Vec x) { return clamp(x, splat(alpha), splat(beta)); });
    case Opcode::HardSigmoid:
      return unary([=](Vec x) { return hard_sigmoid(x, alpha, beta); });
    case Opcode::HardSwish:
      return unary([](Vec x) { return hn::Mul(x, hard_sigmoid(x, 1.0f / 6, 0.5f)); });
    case Opcode::Sigmoid:
      return unary([](Vec x) { return hn::Div(splat(1), logistic_denominator(x)); });
    case Opcode::Silu:
      return unary([](Vec x) { return hn::Div(x, logistic_denominator(x)); });
    case Opcode::Tanh:
      return unary([](Vec x) { return tanh(x); });
    case Opcode::Erf:
      return unary([](Vec x) { return erf(x); });
    case Opcode::Gelu:
      return unary([](Vec x) { return gelu(x); });
    case Opcode::Sqrt:
      return unary([](Vec x) { return hn::Sqrt(x); });
  }
}

}  // namespace ortolan::ORTOLAN_TARGET
