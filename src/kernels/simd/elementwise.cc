#include "kernels/simd/math.h"
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

// `reader(row)(column, access)` gives a vector of the operand.

HWY_INLINE auto repeating_reader(const Operand operand) {
  return [=](int64_t row) {
    const Vec repeated = splat(operand.data[row * operand.row_stride]);
    return [=](int64_t, auto) { return repeated; };
  };
}

HWY_INLINE auto contiguous_reader(const Operand operand) {
  return [=](int64_t row) {
    const float* start = operand.data + row * operand.row_stride;
    return [=](int64_t column, auto access) { return access.load(start + column); };
  };
}

template <class Use>
HWY_INLINE void with_reader(const Operand& operand, const Use& use) {
  operand.column_stride == 0 ? use(repeating_reader(operand)) : use(contiguous_reader(operand));
}

/// A long chain of dependent steps leaves the processor waiting unless it has those of a few vectors `Together`.
template <int Together, class Operation, class... Readers>
HWY_NOINLINE HWY_FLATTEN void map_rows(const Operation operation, const Block out, const Readers... readers) {
  for (int64_t row = 0; row < out.rows; ++row) {
    float* to = out.data + row * out.row_stride;
    const auto map_row = [&](const auto... read) {
      int64_t first = 0;
      for (; Together > 1 && first + Together * kLanes <= out.columns; first += Together * kLanes) {
        Vec results[Together];
        unrolled<Together>([&](int v) { results[v] = operation(read(first + v * kLanes, Whole{})...); });
        unrolled<Together>([&](int v) { Whole::store(results[v], to + first + v * kLanes); });
      }
      for_each_vector(first, out.columns, [&](int64_t column, auto access) {
        access.store(operation(read(column, access)...), to + column);
      });
    };
    map_row(readers(row)...);
  }
}

/// Through the C library, one lane at a time.
HWY_NOINLINE Vec by_lanes(float (*function)(float, float), Vec x, Vec y) {
  HWY_ALIGN float xs[kLanes];
  HWY_ALIGN float ys[kLanes];
  hn::Store(x, kTag, xs);
  hn::Store(y, kTag, ys);
  for (int64_t lane = 0; lane < kLanes; ++lane) xs[lane] = function(xs[lane], ys[lane]);
  return hn::Load(kTag, xs);
}

HWY_INLINE Vec any_sine(Vec x, int quarter_turns) {
  const auto is_large = hn::Gt(hn::Abs(x), splat(kLargestReducibleAngle));
  if (hn::AllFalse(kTag, is_large)) return sine(x, quarter_turns);
  const auto exactly = [](float angle, float turns) {
    return turns == 0 ? __builtin_sinf(angle) : __builtin_cosf(angle);
  };
  return hn::IfThenElse(is_large, by_lanes(exactly, x, splat(static_cast<float>(quarter_turns))),
                        sine(x, quarter_turns));
}

HWY_INLINE Vec leaky(Vec x, Vec slope) {
  return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, slope), x);
}

HWY_INLINE Vec elu(Vec x, float negative_scale, float positive_scale) {
  return hn::IfThenElse(hn::Gt(x, splat(0)), hn::Mul(x, splat(positive_scale)),
                        hn::Mul(expm1_of_negative(x), splat(negative_scale)));
}

HWY_INLINE Vec softplus(Vec x) {
  const Vec rest = log1p_in_range(exp_in_range(clamp(hn::Neg(hn::Abs(x)), splat(-88), splat(0))));
  return hn::Add(clamp(x, splat(0), splat(kInfinity)), rest);
}

/// (1 + tanh(u)) / 2 is the logistic function of 2u.
HWY_INLINE Vec tanh_gelu(Vec x) {
  return hn::Div(x, logistic_denominator(hn::Mul(x, polynomial(hn::Mul(x, x), 1.59576912f, 0.0713548163f))));
}

HWY_INLINE Vec hard_sigmoid(Vec x, float slope, float offset) {
  return clamp(hn::MulAdd(x, splat(slope), splat(offset)), splat(0), splat(1));
}

HWY_INLINE Vec gelu(Vec x) {
  const Vec half = hn::Mul(x, splat(0.5f));
  return hn::MulAdd(half, erf(hn::Mul(x, splat(0.707106781f))), half);
}

template <class Use>
void with_binary_function(const Function& function, const Use& use) {
  const float alpha = function.alpha;
  const float beta = function.beta;
  switch (function.opcode) {
    case Opcode::Add:
      return use([](Vec x, Vec y) { return hn::Add(x, y); });
    case Opcode::Sub:
      return use([](Vec x, Vec y) { return hn::Sub(x, y); });
    case Opcode::Mul:
      return use([](Vec x, Vec y) { return hn::Mul(x, y); });
    case Opcode::Div:
      return use([](Vec x, Vec y) { return hn::Div(x, y); });
    case Opcode::Min:
      return use([](Vec x, Vec y) { return minimum(x, y); });
    case Opcode::Max:
      return use([](Vec x, Vec y) { return maximum(x, y); });
    case Opcode::PRelu:
      return use([](Vec x, Vec y) { return leaky(x, y); });
    case Opcode::Quantize:
      return use([=](Vec x, Vec y) { return clamp(hn::Add(hn::Round(x), y), splat(alpha), splat(beta)); });
    default:
      return use([](Vec x, Vec y) { return by_lanes([](float a, float b) { return __builtin_powf(a, b); }, x, y); });
  }
}

template <class Use>
void with_simple_function(const Function& function, const Use& use) {
  const float alpha = function.alpha;
  const float beta = function.beta;
  switch (function.opcode) {
    case Opcode::Scale:
      return use([=](Vec x) { return hn::Mul(x, splat(alpha)); });
    case Opcode::Clamp:
      return use([=](Vec x) { return clamp(x, splat(alpha), splat(beta)); });
    case Opcode::HardSigmoid:
      return use([=](Vec x) { return hard_sigmoid(x, alpha, beta); });
    case Opcode::HardSwish:
      return use([](Vec x) { return hn::Mul(x, hard_sigmoid(x, 1.0f / 6, 0.5f)); });
    case Opcode::LeakyRelu:
      return use([=](Vec x) { return leaky(x, splat(alpha)); });
    case Opcode::Abs:
      return use([](Vec x) { return hn::Abs(x); });
    case Opcode::Neg:
      return use([](Vec x) { return hn::Neg(x); });
    case Opcode::Floor:
      return use([](Vec x) { return hn::Floor(x); });
    case Opcode::Ceil:
      return use([](Vec x) { return hn::Ceil(x); });
    case Opcode::Round:
      return use([](Vec x) { return hn::Round(x); });
    default:
      return use([](Vec x) { return x; });
  }
}

template <class Use>
void with_costly_function(const Function& function, const Use& use) {
  const float alpha = function.alpha;
  const float beta = function.beta;
  switch (function.opcode) {
    case Opcode::Sigmoid:
      return use([](Vec x) { return hn::Div(splat(1), logistic_denominator(x)); });
    case Opcode::Silu:
      return use([](Vec x) { return hn::Div(x, logistic_denominator(x)); });
    case Opcode::Tanh:
      return use([](Vec x) { return tanh(x); });
    case Opcode::Erf:
      return use([](Vec x) { return erf(x); });
    case Opcode::Gelu:
      return use([](Vec x) { return gelu(x); });
    case Opcode::TanhGelu:
      return use([](Vec x) { return tanh_gelu(x); });
    case Opcode::Sqrt:
      return use([](Vec x) { return hn::Sqrt(x); });
    case Opcode::Reciprocal:
      return use([](Vec x) { return hn::Div(splat(1), x); });
    case Opcode::Exp:
      return use([](Vec x) { return exp(x); });
    case Opcode::Log:
      return use([](Vec x) { return log(x); });
    case Opcode::Elu:
      return use([=](Vec x) { return elu(x, alpha, beta); });
    case Opcode::Softplus:
      return use([](Vec x) { return softplus(x); });
    case Opcode::Sin:
      return use([](Vec x) { return any_sine(x, 0); });
    default:
      return use([](Vec x) { return any_sine(x, 1); });
  }
}

}  // namespace

void elementwise(const Function& function, const Operand& a, const Operand& b, const Block& out) {
  if (function.opcode < Opcode::Identity) {
    with_binary_function(function, [&](auto operation) {
      with_reader(a, [&](auto x) { with_reader(b, [&](auto y) { map_rows<1>(operation, out, x, y); }); });
    });
    return;
  }
  // A repeated operand is spread over the output first, which halves the code of all the functions below.
  Operand x = a;
  if (a.column_stride == 0) {
    map_rows<1>([](Vec value) { return value; }, out, repeating_reader(a));
    x = {out.data, out.row_stride, 1};
  }
  if (function.opcode < Opcode::Sigmoid) {
    with_simple_function(function, [&](auto operation) { map_rows<1>(operation, out, contiguous_reader(x)); });
  } else {
    with_costly_function(function, [&](auto operation) { map_rows<2>(operation, out, contiguous_reader(x)); });
  }
}

HWY_FLATTEN void scale_and_finish(const Operand& x, const Operand& factors, const Finish& finish, const Block& out) {
  store_scaled(
      [x](int64_t row, int64_t column, auto access) { return access.load(x.data + row * x.row_stride + column); },
      factors, finish, out);
}

}  // namespace ortolan::ORTOLAN_TARGET
