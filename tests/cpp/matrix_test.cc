#include "kernels/matrix.h"

#include "kernels/attention.h"
#include "support.h"

namespace ortolan {
namespace {

Operand matrix_of(const Array& array) {
  return {array.view().as<float>(), array.view().strides[0], array.view().strides[1]};
}

TEST(Matrix, ProductsWithEpiloguesMatchPlainLoops) {
  for (int seed = 0; seed < 120; ++seed) {
    Random random(seed);
    const int64_t rows = random.one_of({1, 2, 5, 7, 8, 13, 50, 150});
    const int64_t depth = random.one_of({0, 1, 3, 16, 67, 530, 1100});
    const int64_t columns = random.one_of({1, 7, 16, 24, 47, 64, 65, 100, depth > 500 ? 33 : 300});
    const Array a(random, {rows, depth});
    const Array b(random, {depth, columns}, random.order(2));
    const Array bias(random, {columns});
    const Array residual(random, {rows, columns}, random.order(2));

    // tanh(clamp(A B + bias + residual)), cut short at random.
    const int64_t steps = random.between(0, 4);
    Program program{3, {}};
    if (steps > 0) program.append({Opcode::Add}, 0, 1);
    if (steps > 1) program.append({Opcode::Add}, 2, program.result());
    if (steps > 2) program.append({Opcode::Clamp, -2, 3}, program.result());
    if (steps > 3) program.append({Opcode::Tanh}, program.result());
    std::vector<double> expected;
    for (int64_t i = 0; i < rows * columns; ++i) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += double{a.at({i / columns, k})} * b.at({k, i % columns});
      if (steps > 0) sum += bias.at({i % columns});
      if (steps > 1) sum += residual.at({i / columns, i % columns});
      if (steps > 2) sum = std::clamp(sum, -2.0, 3.0);
      expected.push_back(steps > 3 ? std::tanh(sum) : sum);
    }

    const Scratch<float> packed(Panels::size(depth, columns));
    const Panels panels{packed.data(), depth, columns};
    panels.pack(matrix_of(b));
    const Epilogue epilogue(program, {1, 1, residual.view().strides[1]});
    const std::vector<Operand> operands{{bias.view().as<float>(), 0, 1}, matrix_of(residual)};
    const auto compute = [&](int threads) {
      std::vector<float> out(rows * columns, NAN);
      multiply(Threads(threads), a.view().as<float>(), depth, panels,
               {{out.data(), columns, rows, columns}, epilogue, operands});
      return out;
    };
    ASSERT_TRUE(all_near(compute(1), expected, sum_tolerance(depth))) << seed;
    ASSERT_TRUE(same_bits(compute(1), compute(5))) << seed;
  }
}

TEST(Attention, MatchesPlainLoops) {
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const int64_t heads = random.between(1, 3);
    const int64_t rows = random.one_of({1, 7, 60, 110});
    const int64_t length = random.one_of({1, 9, 70, rows > 10 ? 33 : 600});
    const int64_t depth = random.one_of({1, 8, 20});
    const int64_t width = random.one_of({3, 16, 40});
    const Array q(random, {heads, rows, depth});
    const Array k(random, {heads, depth, length}, random.order(3));
    const Array v(random, {heads, length, width}, random.order(3));
    const Array mask(random, {heads, rows, length});
    const bool zeroes_nan_rows = random.coin();
    for (int64_t j = 0; j < length; ++j) mask.at({0, 0, j}) = -INFINITY;

    std::vector<double> expected;
    for (int64_t i = 0; i < heads * rows; ++i) {
      std::vector<double> sums(width);
      double total = 0;
      for (int64_t j = 0; j < length; ++j) {
        double score = 0;
        for (int64_t d = 0; d < depth; ++d) score += double{q.at({i / rows, i % rows, d})} * k.at({i / rows, d, j});
        const double weight = std::exp(score * 0.75 + mask.at({i / rows, i % rows, j}));
        total += weight;
        for (int64_t w = 0; w < width; ++w) sums[w] += weight * v.at({i / rows, j, w});
      }
      for (const double sum : sums) expected.push_back(total == 0 && zeroes_nan_rows ? 0 : sum / total);
    }

    const auto compute = [&](int threads) {
      Array out(random, {heads, rows, width});
      attend(Threads(threads), {q.view(), k.view(), v.view(), &mask.view(), out.view()}, {0.75f, zeroes_nan_rows});
      return out.values();
    };
    ASSERT_TRUE(all_near(compute(1), expected, 2e-6)) << seed;
    ASSERT_TRUE(same_bits(compute(1), compute(4))) << seed;
  }
}

TEST(Attention, LongSequencesStayCloseAtEveryAccuracy) {
  Random random(0);
  const Shape shape{2, 500, 64};
  const Array q(random, shape);
  const Array k(random, {2, 64, 500}, {0, 2, 1});
  const Array v(random, shape);
  const auto compute = [&](int threads, Accuracy accuracy) {
    Array out(random, shape);
    attend(Threads(threads), {q.view(), k.view(), v.view(), nullptr, out.view()}, {0.5f, false, accuracy});
    return out.values();
  };
  const std::vector<float> direct = compute(1, Accuracy::Direct);
  EXPECT_TRUE(all_near(compute(1, Accuracy::Float32), {direct.begin(), direct.end()}, 2e-6));
  EXPECT_TRUE(same_bits(compute(1, Accuracy::Float32), compute(3, Accuracy::Float32)));
  EXPECT_TRUE(all_near(compute(2, Accuracy::BFloat16), {direct.begin(), direct.end()}, 1e-2));
}

}  // namespace
}  // namespace ortolan
