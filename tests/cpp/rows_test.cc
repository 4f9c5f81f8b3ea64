#include <numeric>

#include "kernels/kernels.h"
#include "support.h"

namespace ortolan {
namespace {

constexpr std::array<int64_t, 9> kRowLengths{1, 3, 8, 15, 16, 33, 64, 100, 9001};

TEST(Rows, SoftmaxMatchesPlainLoops) {
  for (const int64_t length : kRowLengths) {
    std::vector<float> x = Random(0).floats(length);
    for (float& value : x) value = 1000 + 40 * value;
    const float largest = std::ranges::max(x);
    double total = 0;
    for (const float value : x) total += std::exp(double{value - largest});
    std::vector<float> y(length);
    kernels().softmax({{x.data(), 0, 1}, 1, {}, false, nullptr, {y.data(), 0, 1, length}});
    for (int64_t i = 0; i < length; ++i) {
      const double wanted = std::exp(double{x[i] - largest}) / total;
      ASSERT_NEAR(y[i], wanted, 1e-6 * wanted + 1e-37) << length;
    }
  }
}

TEST(Rows, NormalizationDoesNotCancelWithALargeMean) {
  for (const int64_t length : kRowLengths) {
    std::vector<float> x = Random(0).floats(length);
    for (float& value : x) value += 1000;
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(length);
    double variance = 0;
    for (const float value : x) variance += (value - mean) * (value - mean) / static_cast<double>(length);
    std::vector<double> expected;
    for (const float value : x) expected.push_back((value - mean) / std::sqrt(variance + 1e-5));
    std::vector<float> y(length);
    kernels().normalize({.x = {x.data(), 0, 1}, .epsilon = 1e-5f, .out = {y.data(), 0, 1, length}});
    ASSERT_TRUE(all_near(y, expected, 1e-3)) << length;
  }
}

TEST(Rows, ReductionsMatchPlainLoopsWhereverANanSits) {
  for (int seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const int64_t rows = random.one_of({1, 5, 600});
    const int64_t columns = kRowLengths[random.between(0, rows > 5 ? 7 : 8)];
    std::vector<float> x = random.floats(rows * columns);
    x[random.between(0, rows * columns - 1)] = NAN;
    const auto reduction = static_cast<Reduction>(seed % 4);
    const double start = reduction == Reduction::Max ? -HUGE_VAL : reduction == Reduction::Min ? HUGE_VAL : 0;
    const auto add = [&](double& total, double value) {
      if (reduction == Reduction::Sum) total += value;
      if (reduction == Reduction::SumOfSquares) total += value * value;
      if (std::isnan(value) || (reduction == Reduction::Max && value > total) ||
          (reduction == Reduction::Min && value < total))
        total = value;
    };
    std::vector<double> by_row(rows, start);
    std::vector<double> by_column(columns, start);
    for (int64_t i = 0; i < rows * columns; ++i) {
      add(by_row[i / columns], x[i]);
      add(by_column[i % columns], x[i]);
    }

    std::vector<float> out(rows);
    kernels().reduce_rows(reduction, {x.data(), columns, 1}, rows, columns, out.data());
    ASSERT_TRUE(all_near(out, by_row, sum_tolerance(columns))) << seed;
    out.resize(columns);
    kernels().reduce_columns(reduction, {x.data(), columns, 1}, rows, columns, out.data());
    ASSERT_TRUE(all_near(out, by_column, 2 * sum_tolerance(rows))) << seed;
  }
}

}  // namespace
}  // namespace ortolan
