#include <cfloat>

#include "base/narrow_floats.h"
#include "kernels/right_matrix.h"
#include "support.h"

namespace ortolan {
namespace {

/// A B + bias, for matrices that a test may edit.
struct StagedProblem {
  StagedProblem(Random& random, int64_t rows, int64_t depth, int64_t columns)
      : rows(rows),
        depth(depth),
        columns(columns),
        a(random, {rows, depth}),
        b(random, {depth, columns}),
        bias(columns) {}

  static StagedProblem of_any_size(Random& random) {
    return {random, random.one_of({1, 3, 10, 27, 230}), random.one_of({16, 33, 64, 150, 530}),
            random.one_of({7, 32, 48, 75})};
  }

  void write_panel(Interval some, float* panel) const {
    Panels{panel, depth, some.last - some.first}.pack({&b.at({0, some.first}), columns, 1});
  }

  std::optional<StagedPanels> paired() const {
    return StagedPanels::paired(
        depth, columns, [&](Interval some, float* panel) { write_panel(some, panel); }, kOnHeap);
  }

  std::vector<float> compute(const StagedPanels& panels, int threads) const {
    Program program{2, {}};
    program.append({Opcode::Add}, 0, 1);
    const Epilogue epilogue(program, {1, 1});
    const Operand addend{bias.data(), 0, 1};
    std::vector<float> out(rows * columns, 12345);
    const Destination destination({out.data(), columns, rows, columns}, epilogue, {&addend, 1});
    panels.multiply(
        Threads(threads),
        [&](Interval some, const auto& use) { use(LeftRows::plain(&a.at({some.first, 0}), depth, depth)); },
        destination);
    return out;
  }

  /// Each result must be as close as a float32 sum of its own terms could be expected to be.
  testing::AssertionResult is_right(const std::vector<float>& results) const {
    for (int64_t i = 0; i < rows * columns; ++i) {
      double sum = bias[i % columns];
      double size = std::abs(sum);
      for (int64_t k = 0; k < depth; ++k) {
        const double term =
            double{a.view().as<float>()[i / columns * depth + k]} * b.view().as<float>()[k * columns + i % columns];
        sum += term;
        size += std::abs(term);
      }
      if (auto verdict = all_near({results[i]}, {sum}, std::isfinite(size) ? 1e-6 * size : 0); !verdict)
        return verdict << " at " << i;
    }
    return testing::AssertionSuccess();
  }

  int64_t rows;
  int64_t depth;
  int64_t columns;
  Array a;
  Array b;
  std::vector<float> bias;
};

class Pairing : public testing::Test {
  void SetUp() override {
    if (paired_kernels() == nullptr) GTEST_SKIP() << "it needs AVX-512";
  }
};

TEST_F(Pairing, MatchesPlainLoopsForAnyThreadCount) {
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    StagedProblem problem = StagedProblem::of_any_size(random);
    problem.bias = random.floats(problem.columns);
    const StagedPanels panels = problem.paired().value();
    ASSERT_TRUE(problem.is_right(problem.compute(panels, 1))) << seed;
    ASSERT_TRUE(same_bits(problem.compute(panels, 1), problem.compute(panels, 5))) << seed;
  }
}

TEST_F(Pairing, TakesDeepAndWideMatrices) {
  Random random(0);
  const StagedProblem problem(random, 13, 1100, 400);
  const StagedPanels panels = problem.paired().value();
  EXPECT_TRUE(problem.is_right(problem.compute(panels, 1)));
  EXPECT_TRUE(same_bits(problem.compute(panels, 1), problem.compute(panels, 2)));
}

TEST_F(Pairing, TakesRowsChannelsAndColumnsOfAnyScale) {
  for (int seed = 0; seed < 40; ++seed) {
    Random random(seed);
    StagedProblem problem = StagedProblem::of_any_size(random);
    const auto scales = [&](int64_t count, int reach) {
      std::vector<float> powers(count);
      for (float& power : powers)
        power = random.between(0, 9) == 0 ? 0 : std::ldexp(1.3f, static_cast<int>(random.between(-reach, reach)));
      return powers;
    };
    const std::vector<float> of_rows = scales(problem.rows, 70);
    const std::vector<float> of_k = scales(problem.depth, 15);
    const std::vector<float> of_columns = scales(problem.columns, 25);
    for (int64_t k = 0; k < problem.depth; ++k) {
      for (int64_t row = 0; row < problem.rows; ++row)
        problem.a.at({row, k}) *= of_rows[row] / (of_k[k] == 0 ? 1 : of_k[k]);
      for (int64_t column = 0; column < problem.columns; ++column)
        problem.b.at({k, column}) *= of_k[k] * of_columns[column];
    }
    const std::optional<StagedPanels> panels = problem.paired();
    ASSERT_TRUE(panels) << seed;
    ASSERT_TRUE(problem.is_right(problem.compute(*panels, 2))) << seed;
  }
}

TEST_F(Pairing, GivesTheSameInfinitiesAndNansAsPlainLoops) {
  for (int seed = 0; seed < 40; ++seed) {
    Random random(seed);
    StagedProblem problem = StagedProblem::of_any_size(random);
    for (const float odd : {INFINITY, -INFINITY, NAN})
      problem.a.values()[random.between(0, problem.rows * problem.depth - 1)] = odd;
    ASSERT_TRUE(problem.is_right(problem.compute(problem.paired().value(), 2))) << seed;
  }
}

TEST_F(Pairing, AHugeFeatureLeavesAloneTheColumnsThatBarelyUseIt) {
  for (const float huge : {1e3f, 1.7e9f, -FLT_MAX}) {
    Random random(0);
    StagedProblem problem(random, 32, 64, 64);
    for (float& weight : problem.b.values()) weight *= 0.02f;
    for (int64_t column = 0; column < 8; ++column) problem.b.at({4, column}) = 1e-7f;
    for (int64_t row = 0; row < 32; row += 3) problem.a.at({row, 4}) = huge;
    EXPECT_TRUE(problem.is_right(problem.compute(problem.paired().value(), 2))) << huge;
  }
}

TEST_F(Pairing, RefusesWeightsThatAreNotFiniteOrPruned) {
  Random random(0);
  StagedProblem infinite(random, 1, 64, 64);
  infinite.b.at({5, 40}) = INFINITY;
  EXPECT_FALSE(infinite.paired());

  StagedProblem pruned(random, 1, 64, 64);
  pruned.b.at({4, 50}) = 0;
  EXPECT_FALSE(pruned.paired());
}

TEST(BFloat16Product, IsTheProductOfRoundedOperands) {
  if (bfloat16_kernels() == nullptr) GTEST_SKIP() << "the processor has no bfloat16";
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    StagedProblem problem = StagedProblem::of_any_size(random);
    problem.bias = random.floats(problem.columns);
    const StagedPanels panels = StagedPanels::in_bfloat16(
        problem.depth, problem.columns, [&](Interval some, float* panel) { problem.write_panel(some, panel); },
        kOnHeap);
    const std::vector<float> results = problem.compute(panels, 3);
    ASSERT_TRUE(same_bits(results, problem.compute(panels, 1))) << seed;
    for (Array* operand : {&problem.a, &problem.b}) {
      for (float& value : operand->values()) value = widen(to_bfloat16(value));
    }
    ASSERT_TRUE(problem.is_right(results)) << seed;
  }
}

}  // namespace
}  // namespace ortolan
