#include <numbers>

#include "kernels/conversion.h"
#include "kernels/program.h"
#include "support.h"

namespace ortolan {
namespace {

/// Floats of every exponent, both signs, and the special values.
std::vector<float> spread_of_floats() {
  std::vector<float> values{0, -0.0f, INFINITY, -INFINITY, NAN};
  for (uint64_t bits = 0x00800000; bits < 0x7f800000; bits += 20011) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    values.push_back(-values.back());
  }
  return values;
}

testing::AssertionResult stays_within(Opcode opcode, double (*exact)(double), double relative,
                                      double absolute = 2e-38) {
  const std::vector<float> x = spread_of_floats();
  std::vector<float> y(x.size());
  kernels().elementwise({opcode}, {x.data(), 0, 1}, {x.data(), 0, 1}, {y.data(), 0, 1, std::ssize(x)});
  for (size_t i = 0; i < x.size(); ++i) {
    const double wanted = exact(x[i]);
    const bool is_special = !std::isfinite(static_cast<float>(wanted));
    if (!all_near({y[i]}, {is_special ? static_cast<float>(wanted) : wanted},
                  is_special ? 0 : relative * std::fabs(wanted) + absolute)) {
      return testing::AssertionFailure() << "f(" << x[i] << ") is " << y[i] << ", not " << wanted;
    }
  }
  return testing::AssertionSuccess();
}

TEST(Elementwise, FunctionsKeepTheirStatedAccuracy) {
  EXPECT_TRUE(stays_within(Opcode::Erf, [](double x) { return std::erf(x); }, 5e-7));
  EXPECT_TRUE(stays_within(Opcode::Tanh, [](double x) { return std::tanh(x); }, 5e-7));
  EXPECT_TRUE(stays_within(Opcode::Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 5e-7));
  EXPECT_TRUE(stays_within(Opcode::Silu, [](double x) { return x / (1 + std::exp(-x)); }, 5e-7, 1e-36));
  EXPECT_TRUE(
      stays_within(Opcode::Gelu, [](double x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)); }, 5e-7, 1e-6));
  EXPECT_TRUE(stays_within(Opcode::Exp, [](double x) { return std::exp(x); }, 5e-7));
  EXPECT_TRUE(stays_within(Opcode::Log, [](double x) { return std::log(x); }, 5e-7));
  EXPECT_TRUE(stays_within(Opcode::Sin, [](double x) { return std::sin(x); }, 0, 2e-7));
  EXPECT_TRUE(stays_within(Opcode::Cos, [](double x) { return std::cos(x); }, 0, 2e-7));
  EXPECT_TRUE(stays_within(Opcode::Round, [](double x) { return std::nearbyint(x); }, 0, 0));
  EXPECT_TRUE(stays_within(Opcode::Floor, [](double x) { return std::floor(x); }, 0, 0));
  EXPECT_TRUE(stays_within(Opcode::Ceil, [](double x) { return std::ceil(x); }, 0, 0));
}

TEST(Elementwise, ProgramsBroadcastOperandsOfAnyOrder) {
  for (int seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const Shape shape{random.between(1, 3), random.one_of({1, 3, 16, 37}), random.one_of({1, 2, 40, 1100})};
    const auto operand = [&] {
      Shape own = shape;
      for (int64_t& size : own) size = random.between(0, 3) == 0 ? 1 : size;
      return Array(random, own, random.order(3));
    };
    const Array a = operand();
    const Array b = operand();
    const Array out(random, shape, random.order(3));

    Program program{2, {}};  // max(a - b, a) * b
    program.append({Opcode::Mul}, program.append({Opcode::Max}, program.append({Opcode::Sub}, 0, 1), 0), 1);
    program.run(Threads(2), Loops({&out.view(), &a.view(), &b.view()}));

    for (int64_t i = 0; i < element_count(shape); ++i) {
      const auto read = [&](const Array& array) {
        return array.view().as<float>()[offset_of(i, shape, broadcast_strides(array.view(), shape), 3)];
      };
      ASSERT_EQ(read(out), std::max(read(a) - read(b), read(a)) * read(b)) << seed;
    }
  }
}

TEST(Conversion, VectorsMatchPlainLoops) {
  std::vector<float> x = spread_of_floats();
  std::erase_if(x, [](float value) { return std::isnan(value); });  // Their bits may differ.
  std::ranges::rotate(x, x.begin() + 4);                            // Vectors stop at the first huge value.
  const int64_t count = std::ssize(x);
  const auto* floats = reinterpret_cast<const std::byte*>(x.data());
  for (const DataType type : {DataType::Float16, DataType::Int8, DataType::UInt8, DataType::Int32}) {
    std::vector<std::byte> plain(count * size_of(type));
    std::vector<std::byte> quick(plain.size());
    convert_elements(DataType::Float32, floats, type, plain.data(), count);
    convert_quickly(DataType::Float32, floats, type, quick.data(), count);
    ASSERT_TRUE(plain == quick) << name_of(type);

    std::vector<float> plain_back(count);
    std::vector<float> quick_back(count);
    convert_elements(type, plain.data(), DataType::Float32, plain_back.data(), count);
    convert_quickly(type, plain.data(), DataType::Float32, reinterpret_cast<std::byte*>(quick_back.data()), count);
    ASSERT_TRUE(same_bits(plain_back, quick_back)) << name_of(type);
  }
}

TEST(NarrowFloats, EveryFloat16SurvivesARoundTripAndTiesGoToEven) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const float value = widen(Float16{bits});
    const double tie = (double{value} + widen(Float16{static_cast<uint16_t>(bits + 1)})) / 2;
    ASSERT_EQ(convert<Float16>(-value).bits, bits | 0x8000);
    ASSERT_EQ(convert<Float16>(tie).bits, bits + bits % 2);
    ASSERT_EQ(convert<Float16>(std::nextafter(tie, 1e9)).bits, bits + 1);
  }
  EXPECT_EQ(widen(Float16{0x3c00}), 1);
  EXPECT_EQ(widen(convert<Float16>(65520.0f)), INFINITY);
  EXPECT_TRUE(std::isnan(widen(convert<BFloat16>(NAN))));
}

}  // namespace
}  // namespace ortolan
