#include <numeric>

#include "kernels/block_product.h"
#include "kernels/byte_convolution.h"
#include "kernels/byte_winograd.h"
#include "support.h"

namespace ortolan {
namespace {

/// Each takes another way through the product where pairs could saturate.
enum class Spread { Uniform, Narrow, NarrowWithOutliers, Ends, Highest, Lowest, Count };

/// Random int8s or uint8s that lie in a given order.
class LevelArray {
 public:
  LevelArray(Random& random, const Shape& shape, const Axes& order)
      : bytes_(element_count(shape)),
        view_{reinterpret_cast<std::byte*>(bytes_.data()), random.coin() ? DataType::Int8 : DataType::UInt8, shape,
              dense_strides(shape, order)} {
    const auto spread = static_cast<Spread>(random.between(0, static_cast<int>(Spread::Count) - 1));
    const int64_t centre = random.one_of({0, 20, 128, 128, 250});
    const int64_t reach = random.one_of({4, 14, 30, 50});
    for (uint8_t& byte : bytes_) {
      int64_t level = std::clamp<int64_t>(centre + random.between(-reach, reach), 0, 255);
      if (spread == Spread::Uniform || (spread == Spread::NarrowWithOutliers && random.between(0, 99) == 0))
        level = random.between(0, 255);
      if (spread >= Spread::Ends)
        level = spread == Spread::Highest || (spread == Spread::Ends && random.coin()) ? 255 : 0;
      byte = static_cast<uint8_t>(level + lowest());
    }
  }

  const View& view() const { return view_; }

  int32_t at(std::initializer_list<int64_t> index) const {
    const int64_t offset = std::inner_product(index.begin(), index.end(), view_.strides.begin(), int64_t{0});
    return level_at(view_, offset);
  }

  std::vector<int32_t> zero_points(Random& random, int64_t count) const {
    std::vector<int32_t> levels(count);
    for (int32_t& level : levels)
      level = static_cast<int32_t>(random.one_of({0, 128, 255, random.between(0, 255)}) + lowest());
    return levels;
  }

  /// Weights are usually symmetric, and have kernels of their own if so.
  std::vector<int32_t> weight_zero_points(Random& random, int64_t count) const {
    return random.coin() ? std::vector<int32_t>(count, static_cast<int32_t>(128 + lowest()))
                         : zero_points(random, count);
  }

 private:
  int64_t lowest() const { return view_.type == DataType::Int8 ? INT8_MIN : 0; }

  std::vector<uint8_t> bytes_;
  View view_;
};

/// Adds each block to what is there, so that one which is read twice shows.
auto collecting_in(std::vector<int32_t>& all, int64_t columns) {
  return [&all, columns](const Sums& sums, int64_t row, int64_t column) {
    for (int64_t r = 0; r < sums.rows; ++r) {
      for (int64_t c = 0; c < sums.columns; ++c)
        all.at((row + r) * columns + column + c) += sums.data[r * sums.row_stride + c];
    }
  };
}

TEST(ByteProduct, IsExact) {
  for (int seed = 0; seed < 400; ++seed) {
    Random random(seed);
    const int64_t rows = random.one_of({1, 2, 3, 5, 13, 64, 250});
    const int64_t depth = random.one_of({0, 1, 7, 32, 67, 96, rows < 20 ? 2100 : 128});
    const int64_t columns = random.one_of({1, 7, 24, 40, 65, rows < 20 ? 300 : 16});
    const LevelArray a(random, {rows, depth}, {0, 1});
    const LevelArray b(random, {columns, depth}, random.order(2));
    const int32_t a_zero = a.zero_points(random, 1)[0];
    const std::vector<int32_t> b_zeros = b.weight_zero_points(random, columns);

    std::vector<int32_t> sums(rows * columns);
    const ByteRows left{a.view().as<uint8_t>(), depth, a.view().type == DataType::Int8, a_zero};
    multiply(Threads(1 + seed % 3), left, rows, ByteWeights(b.view(), b_zeros, kOnHeap), collecting_in(sums, columns));

    for (int64_t i = 0; i < rows * columns; ++i) {
      int32_t sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += (a.at({i / columns, k}) - a_zero) * (b.at({i % columns, k}) - b_zeros[i % columns]);
      ASSERT_EQ(sums[i], sum) << "seed " << seed << ", element " << i;
    }
  }
}

/// Activations parallel to the weights meet the Cauchy-Schwarz bound, so these cross it one step at a time.
TEST(ByteProduct, IsExactOnEitherSideOfSixteenBits) {
  constexpr int64_t kDepth = 64;
  for (const int weight : {-128, -64, 33, 127}) {
    std::vector<int8_t> column(kDepth, static_cast<int8_t>(weight));
    const View b{reinterpret_cast<std::byte*>(column.data()), DataType::Int8, {1, kDepth}, {kDepth, 1}};
    const ByteWeights weights(b, std::array{0}, kOnHeap);
    for (int level = INT8_MIN; level <= INT8_MAX; ++level) {
      std::vector<uint8_t> a(2 * kDepth, 0);  // The first row decides the base.
      std::fill(a.begin() + kDepth, a.end(), static_cast<uint8_t>(level));
      std::vector<int32_t> sums(2);
      multiply(Threads(1), {a.data(), kDepth, true, 0}, 2, weights, collecting_in(sums, 1));
      ASSERT_EQ(sums[1], kDepth * level * weight) << level << " times " << weight;
    }
  }
}

/// Convolves a random image, and compares the sums with plain loops.
void check_byte_convolution(Random& random, const Shape& image_shape, const Shape& weight_shape, Window window) {
  const int64_t groups = image_shape[1] / weight_shape[1];
  const int64_t outputs = weight_shape[0];
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t extent = (window.kernel[axis] - 1) * window.dilations[axis] + 1;
    window.output.push_back(
        std::max<int64_t>(image_shape[axis + 2] + 2 * window.pads[axis] - extent, 0) / window.strides[axis] + 1);
  }
  const LevelArray image(random, image_shape, order_with_innermost(4, 1));
  const LevelArray weights(random, weight_shape, row_major_order(4));
  const int32_t image_zero = image.zero_points(random, 1)[0];
  const std::vector<int32_t> weight_zeros = weights.weight_zero_points(random, outputs);

  const Shape shape{image_shape[0], window.output[0], window.output[1], outputs};
  std::vector<int32_t> sums(element_count(shape));
  ByteFilter(weights.view(), weight_zeros, groups, kOnHeap)
      .convolve(Threads(static_cast<int>(random.between(1, 4))), image.view(), image_zero, window,
                collecting_in(sums, outputs));

  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const Shape at = index_in(shape, i);
    const int64_t first_channel = at[3] / (outputs / groups) * weight_shape[1];
    int32_t sum = 0;
    for (int64_t tap = 0; tap < window.tap_count(); ++tap) {
      const Shape kernel = index_in(window.kernel, tap);
      const int64_t y = at[1] * window.strides[0] + kernel[0] * window.dilations[0] - window.pads[0];
      const int64_t x = at[2] * window.strides[1] + kernel[1] * window.dilations[1] - window.pads[1];
      if (y < 0 || y >= image_shape[2] || x < 0 || x >= image_shape[3]) continue;
      for (int64_t c = 0; c < weight_shape[1]; ++c) {
        sum += (image.at({at[0], first_channel + c, y, x}) - image_zero) *
               (weights.at({at[3], c, kernel[0], kernel[1]}) - weight_zeros[at[3]]);
      }
    }
    ASSERT_EQ(sums[i], sum) << "element " << i;
  }
}

TEST(ByteConvolution, IsExact) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto pair = [&](int64_t low, int64_t high) {
      return Shape{random.between(low, high), random.between(low, high)};
    };
    const bool is_depthwise = seed % 3 == 0;
    const int64_t groups = is_depthwise ? random.one_of({1, 5, 16, 35}) : random.one_of({1, 1, 3});
    const int64_t inputs = is_depthwise ? 1 : random.one_of({1, 3, 8, 32});
    const int64_t outputs = is_depthwise ? 1 : random.one_of({2, 9, 20});
    const Shape kernel = seed % 5 == 0 ? Shape{1, 1} : pair(1, 4);
    const Shape size = pair(1, 9);
    check_byte_convolution(random, {random.between(1, 2), groups * inputs, size[0], size[1]},
                           {groups * outputs, inputs, kernel[0], kernel[1]},
                           {kernel, pair(1, 2), pair(1, 2), pair(0, 1)});
  }
}

TEST(ByteConvolution, IsExactByDepthwiseRows) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t channels = random.one_of({5, 16, 53});
    const Shape kernel{random.between(1, 5), random.one_of({3, 5, 7})};
    check_byte_convolution(
        random, {random.between(1, 2), channels, random.between(5, 9), random.between(20, 40)},
        {channels, 1, kernel[0], kernel[1]},
        {kernel, {random.between(1, 2), random.between(1, 2)}, {1, 1}, {1, random.between(0, kernel[1] / 2)}});
  }
}

/// Among these are sums beyond 26 bits, which must be left to the direct method.
TEST(ByteConvolution, IsExactWhereWinogradMayPay) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t groups = random.one_of({1, 1, 2});
    const int64_t inputs = random.one_of({16, 36, 56, 64, 140});
    const int64_t pad = random.between(0, 2);
    const int64_t largest = inputs == 16 ? 34 : 10;
    check_byte_convolution(
        random, {random.between(1, 2), groups * inputs, random.between(7, largest), random.between(7, largest)},
        {groups * random.one_of({16, 27, 64}), inputs, 3, 3}, {{3, 3}, {1, 1}, {1, 1}, {pad, pad}});
  }
}

TEST(ByteConvolution, WinogradIsChosenOnlyWhileItsSumsFit) {
  const auto pays = [](int64_t channels) {
    std::vector<std::byte> levels(channels * 9 * 64, std::byte{255});
    const ByteWeights weights({levels.data(), DataType::UInt8, {64, 9 * channels}, {9 * channels, 1}},
                              std::vector<int32_t>(64), kOnHeap);
    const View image{nullptr, DataType::UInt8, {1, channels, 32, 32}};
    return byte_winograd_pays({image, 0, 0, channels}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {32, 32}}, weights);
  };
  EXPECT_TRUE(pays(56));
  EXPECT_FALSE(pays(60));
}

TEST(Levels, RequantizationRoundsTwiceAroundAResidual) {
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    const int64_t columns = random.between(1, 150);
    std::vector<int32_t> sums(256);
    for (int32_t& sum : sums) sum = static_cast<int32_t>(random.between(-700, 700));
    const std::vector<int32_t> offsets(256, 3);
    const std::vector<float> factors(256, 0.25f);
    const std::vector<float> shifts(256, -1);
    const LevelArray other(random, {columns}, {0});
    const int32_t zero = other.zero_points(random, 1)[0];
    std::vector<uint8_t> out(columns);
    Requantization how{offsets.data(), factors.data(), shifts.data(), {-101, 154, 101}, {}, out.data()};
    const bool adds = random.coin();
    if (adds)
      how.residual = {
          {other.view().as<uint8_t>(), 0, other.view().type == DataType::Int8, zero}, 0.5f, 0.75f, {0, 130, -3}};
    integer_kernels().requantize({sums.data(), 0, 1, columns}, how);

    for (int64_t i = 0; i < columns; ++i) {
      const double own = std::clamp(std::rint((sums[i] + 3) * 0.25 - 1), -101.0, 154.0);
      const double level =
          adds ? std::clamp(std::rint(own * 0.75 + (other.at({i}) - zero) * 0.5), 0.0, 130.0) - 3 : own + 101;
      ASSERT_EQ(out[i], static_cast<uint8_t>(static_cast<int>(level))) << seed;
    }
  }
}

TEST(Levels, ATableGivesEveryEntry) {
  Random random(0);
  std::vector<uint8_t> table(256);
  for (uint8_t& entry : table) entry = static_cast<uint8_t>(random.between(0, 255));
  std::vector<uint8_t> levels(300);
  for (size_t i = 0; i < levels.size(); ++i) levels[i] = static_cast<uint8_t>(i * 7);
  std::vector<uint8_t> out(levels.size());
  integer_kernels().look_up(table.data(), levels.data(), std::ssize(levels), out.data());
  for (size_t i = 0; i < levels.size(); ++i) ASSERT_EQ(out[i], table[levels[i]]);
}

TEST(BlockProduct, MatchesPlainLoops) {
  for (int seed = 0; seed < 120; ++seed) {
    Random random(seed);
    const BlockFormat format{random.one_of({1, 16, 41, 96, 300}), random.one_of({1, 7, 32, 70}),
                             random.one_of({16, 32, 48, 128}), static_cast<int>(random.one_of({2, 4, 8}))};
    const int64_t rows = random.one_of({1, 2, 3, 9, seed % 10 == 0 ? 250 : 4});
    const int64_t blocks = format.blocks();
    const int64_t level_bytes = format.bytes_for(blocks * format.block_size);
    const LevelArray levels(random, {format.columns, level_bytes}, {0, 1});
    const LevelArray zeros(random, {format.columns, format.bytes_for(blocks)}, {0, 1});
    const std::vector<float> scales = random.floats(format.columns * blocks);
    const auto field = [&](const LevelArray& bytes, int64_t column, int64_t index) {
      return bytes.at({column, index * format.bits / 8}) >> (index * format.bits % 8) & ((1 << format.bits) - 1);
    };
    // One byte is exact for whole numbers if each run has a 127.
    const ActivationBytes precision = random.coin() ? ActivationBytes::One : ActivationBytes::Three;
    std::vector<float> a = random.floats(rows * format.depth);
    for (int64_t i = 0; precision == ActivationBytes::One && i < std::ssize(a); ++i)
      a[i] = (i % format.depth % 16 == 0 ? 127 : std::copysign(std::rint(127 - a[i] * a[i] * 127), a[i])) / 128;

    const bool has_zeros = random.coin();
    const Memory packed_levels = format.pack_levels(levels.view().as<uint8_t>(), kOnHeap);
    const Memory packed_scales = format.pack_reals(scales.data(), kOnHeap);
    const Memory packed_zeros = has_zeros ? format.pack_zero_points(zeros.view().as<uint8_t>(), kOnHeap) : nullptr;
    const BlockWeights b{format, reinterpret_cast<uint8_t*>(packed_levels.get()),
                         reinterpret_cast<float*>(packed_scales.get()), reinterpret_cast<uint8_t*>(packed_zeros.get()),
                         nullptr};
    const auto product_on = [&](int threads) {
      std::vector<float> out(rows * format.columns);
      multiply(Threads(threads), a.data(), format.depth, precision, b,
               Destination({out.data(), format.columns, rows, format.columns}));
      return out;
    };

    std::vector<double> expected(rows * format.columns);
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      const int64_t column = i % format.columns;
      for (int64_t k = 0; k < format.depth; ++k) {
        const int64_t block = k / format.block_size;
        const int level = field(levels, column, k) - (has_zeros ? field(zeros, column, block) : 1 << (format.bits - 1));
        expected[i] += double{a[i / format.columns * format.depth + k]} * level * scales[column * blocks + block];
      }
    }
    ASSERT_TRUE(all_near(product_on(1), expected, sum_tolerance(format.depth) * (1 << format.bits))) << seed;
    ASSERT_TRUE(same_bits(product_on(1), product_on(3))) << seed;
  }
}

}  // namespace
}  // namespace ortolan
