#include "kernels/planar_convolution.h"
#include "kernels/winograd.h"
#include "support.h"

namespace ortolan {
namespace {

/// A random convolution, with its result by plain loops.
class ConvolutionProblem {
 public:
  ConvolutionProblem(Random& random, Window window, const Shape& image_shape, int64_t outputs, int64_t groups,
                     bool is_planar = false)
      : window_(std::move(window)),
        groups_(groups),
        image_(random, image_shape,
               is_planar ? row_major_order(image_shape.size()) : order_with_innermost(image_shape.size(), 1)),
        weights_(random, weight_shape(outputs, image_shape[1] / groups)),
        bias_(random, {outputs}) {}

  Array& image() { return image_; }
  int64_t terms() const { return element_count(weights_.view().shape, 1); }

  /// The value at a tap of an output pixel; absent in the padding.
  std::optional<float> tap_value(int64_t pixel, int64_t tap, int64_t channel) const {
    const int64_t per_image = element_count(window_.output);
    const Shape position = index_in(window_.output, pixel % per_image);
    const Shape offset = index_in(window_.kernel, tap);
    Shape index{pixel / per_image, channel};
    for (size_t axis = 0; axis < window_.rank(); ++axis) {
      index.push_back(position[axis] * window_.strides[axis] + offset[axis] * window_.dilations[axis] -
                      window_.pads[axis]);
      if (index.back() < 0 || index.back() >= image_.view().shape[axis + 2]) return std::nullopt;
    }
    return image_.at(index);
  }

  /// With a bias and then max(x, -0.5).
  std::vector<double> expected() const {
    const FilterShape filter(weights_.view().shape, groups_);
    std::vector<double> results;
    for (int64_t pixel = 0; pixel < pixels(); ++pixel) {
      std::vector<double> sums(bias_.view().as<float>(), bias_.view().as<float>() + outputs());
      for (int64_t at = 0; at < groups_ * filter.inputs * filter.taps; ++at) {
        const double x = tap_value(pixel, at % filter.taps, at / filter.taps).value_or(0);
        const int64_t first = at / terms() * filter.outputs;
        for (int64_t out = first; out < first + filter.outputs; ++out)
          sums[out] += x * weights_.view().as<float>()[out * terms() + at % terms()];
      }
      for (const double sum : sums) results.push_back(std::max(sum, -0.5));
    }
    return results;
  }

  std::vector<float> compute(int threads, std::optional<WinogradMethod> winograd = std::nullopt,
                             Accuracy accuracy = Accuracy::Direct) const {
    Program program{2, {}};
    program.append({Opcode::Clamp, -0.5f, INFINITY}, program.append({Opcode::Add}, 0, 1));
    const Epilogue epilogue(program, {1, 1});
    const Operand bias{bias_.view().as<float>(), 0, 1};
    std::vector<float> out(pixels() * outputs(), 12345);
    const Destination destination({out.data(), outputs(), pixels(), outputs()}, epilogue, {&bias, 1});
    if (winograd) {
      WinogradFilter(weights_.view(), *winograd, kOnHeap)
          .convolve(Threads(threads), image_.view(), window_, destination);
    } else {
      convolve(Threads(threads), image_.view(), window_, Filter(weights_.view(), groups_, accuracy, kOnHeap),
               destination);
    }
    return out;
  }

  int64_t pixels() const { return image_.view().shape[0] * element_count(window_.output); }

 private:
  int64_t outputs() const { return bias_.view().shape[0]; }

  Shape weight_shape(int64_t outputs, int64_t inputs) const {
    Shape shape = window_.kernel;
    shape.insert(0, inputs);
    shape.insert(0, outputs);
    return shape;
  }

  Window window_;
  int64_t groups_;
  Array image_;
  Array weights_;
  Array bias_;
};

/// Also appends the image's sizes to `image`.
Window random_window(Random& random, Shape& image) {
  Window window;
  const int64_t rank = random.one_of({1, 2, 2, 3});
  for (int64_t axis = 0; axis < rank; ++axis) {
    window.kernel.push_back(random.between(1, rank == 3 ? 2 : 4));
    window.strides.push_back(random.one_of({1, 1, 2, 3}));
    window.dilations.push_back(random.one_of({1, 1, 2}));
    window.pads.push_back(random.one_of({0, 0, 1, 3}));
    const int64_t extent = (window.kernel.back() - 1) * window.dilations.back() + 1;
    image.push_back(extent + random.between(0, rank == 1 ? 200 : 24 / rank));
    window.output.push_back((image.back() + 2 * window.pads.back() - extent) / window.strides.back() + 1);
  }
  return window;
}

/// Two axes, with the sizes that networks use. Also appends the image's sizes to `image`.
Window usual_window(Random& random, Shape& image) {
  Window window;
  for (int axis = 0; axis < 2; ++axis) {
    window.kernel.push_back(random.one_of({3, 3, 5, 7}));
    window.strides.push_back(random.between(1, 2));
    window.dilations.push_back(1);
    window.pads.push_back(random.between(0, window.kernel.back() / 2));
    image.push_back(axis == 0 ? random.between(7, 16) : random.between(30, 50));
    window.output.push_back((image.back() + 2 * window.pads.back() - window.kernel.back()) / window.strides.back() + 1);
  }
  return window;
}

ConvolutionProblem three_taps(Random& random, const WinogradForm& form) {
  Shape image{random.between(1, 2), random.one_of({1, 8, 19, 64})};
  Window window;
  for (const WinogradAxis& axis : {form.vertical, form.horizontal}) {
    if (axis.inputs == 1) continue;
    window.kernel.push_back(3);
    window.strides.push_back(axis.stride);
    window.dilations.push_back(1);
    window.pads.push_back(random.between(0, 2));
    image.push_back(random.between(3, form.vertical.inputs == 1 ? 500 : 22));
    window.output.push_back((image.back() + 2 * window.pads.back() - 3) / axis.stride + 1);
  }
  return {random, window, image, random.one_of({5, 16, 40, 64, 81, 150}), 1};
}

double winograd_tolerance(int form, const ConvolutionProblem& problem) {
  const bool is_large = kWinogradForms[form].vertical.outputs > 4;  // F(6x6, 3x3) rounds about three times as much.
  return (is_large ? 6 : 2) * sum_tolerance(problem.terms());
}

TEST(Convolution, DirectAndDepthwiseMatchPlainLoops) {
  for (int seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const bool is_depthwise = seed % 3 == 0;
    const int64_t groups = is_depthwise ? random.one_of({1, 5, 16, 43}) : random.one_of({1, 1, 2, 3});
    Shape image{random.between(1, 2), groups * (is_depthwise ? 1 : random.one_of({1, 3, 16, 70}))};
    const Window window = random_window(random, image);
    const ConvolutionProblem problem(random, window, image,
                                     groups * (is_depthwise ? 1 : random.one_of({2, 16, 21, 70})), groups);
    ASSERT_TRUE(all_near(problem.compute(1), problem.expected(), sum_tolerance(problem.terms()))) << seed;
    ASSERT_TRUE(same_bits(problem.compute(1), problem.compute(3))) << seed;
  }
}

TEST(Convolution, DepthwiseRowsMatchPlainLoops) {
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    const int64_t channels = random.one_of({5, 16, 24, 53});
    Shape image{random.between(1, 2), channels};
    const Window window = usual_window(random, image);
    const ConvolutionProblem problem(random, window, image, channels, channels);
    ASSERT_TRUE(all_near(problem.compute(1), problem.expected(), sum_tolerance(problem.terms()))) << seed;
    ASSERT_TRUE(same_bits(problem.compute(1), problem.compute(3))) << seed;
  }
}

TEST(Convolution, SmallGroupsMatchPlainLoopsAndKeepNanToThemselves) {
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const int64_t groups = random.one_of({2, 3, 9});
    Shape image{1, groups * random.one_of({2, 4, 8, 16})};
    const Window window = random.coin() ? usual_window(random, image) : random_window(random, image);
    ConvolutionProblem problem(random, window, image, image[1], groups);
    problem.image().values()[random.between(0, element_count(image) - 1)] = NAN;
    ASSERT_TRUE(all_near(problem.compute(2), problem.expected(), sum_tolerance(problem.terms()))) << seed;
  }
}

TEST(Convolution, PlanesMatchPlainLoops) {
  for (int seed = 0; seed < 40; ++seed) {
    Random random(seed);
    Shape image{random.between(1, 2), random.between(1, 4)};
    const Window window = usual_window(random, image);
    const int64_t outputs = random.one_of({8, 16, 24, 48, 70});
    ASSERT_TRUE(convolves_planes(window, FilterShape({outputs, image[1], window.kernel[0], window.kernel[1]}, 1)))
        << seed;
    const ConvolutionProblem problem(random, window, image, outputs, 1, random.coin());
    ASSERT_TRUE(all_near(problem.compute(1), problem.expected(), sum_tolerance(problem.terms()))) << seed;
    ASSERT_TRUE(same_bits(problem.compute(1), problem.compute(3))) << seed;
  }
}

TEST(Convolution, StagedWindowsMatchPlainLoops) {
  for (int seed = 0; seed < 30; ++seed) {
    Random random(seed);
    Shape image{random.between(1, 2), random.one_of({16, 48, 80})};
    const Window window = random_window(random, image);
    const ConvolutionProblem problem(random, window, image, random.one_of({48, 70}), 1);
    const std::vector<double> expected = problem.expected();
    const std::vector<float> paired = problem.compute(1, std::nullopt, Accuracy::Float32);
    ASSERT_TRUE(all_near(paired, expected, sum_tolerance(problem.terms()))) << seed;
    ASSERT_TRUE(same_bits(paired, problem.compute(3, std::nullopt, Accuracy::Float32))) << seed;
    ASSERT_TRUE(
        all_near(problem.compute(2, std::nullopt, Accuracy::BFloat16), expected, 0.006 * std::sqrt(problem.terms())))
        << seed;
  }
}

TEST(Convolution, NarrowMatchesPlainLoops) {
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const int64_t groups = random.one_of({1, 1, 3});
    Shape image{random.between(1, 2), groups * random.one_of({8, 16, 37})};
    const Window window = random_window(random, image);
    const ConvolutionProblem problem(random, window, image, groups * random.between(1, 3), groups);
    ASSERT_TRUE(all_near(problem.compute(1), problem.expected(), sum_tolerance(problem.terms()))) << seed;
    ASSERT_TRUE(same_bits(problem.compute(1), problem.compute(3))) << seed;
  }
}

TEST(Convolution, WinogradMatchesPlainLoops) {
  for (int seed = 0; seed < 120; ++seed) {
    Random random(seed);
    const int form = seed % kWinogradFormCount;
    const ConvolutionProblem problem = three_taps(random, kWinogradForms[form]);
    const WinogradMethod method{form, random.coin()};
    ASSERT_TRUE(all_near(problem.compute(1, method), problem.expected(), winograd_tolerance(form, problem))) << seed;
    ASSERT_TRUE(same_bits(problem.compute(1, method), problem.compute(5, method))) << seed;
  }
}

TEST(Convolution, WinogradSpreadsNanAndInfinityNoFurtherThanDirect) {
  for (int seed = 0; seed < 120; ++seed) {
    Random random(seed);
    const int form = seed / 2 % kWinogradFormCount;
    ConvolutionProblem problem = three_taps(random, kWinogradForms[form]);
    std::vector<float>& pixels = problem.image().values();
    pixels[random.between(0, std::ssize(pixels) - 1)] = seed % 2 == 0 ? NAN : INFINITY;
    const WinogradMethod method{form, random.coin()};
    ASSERT_TRUE(all_near(problem.compute(2, method), problem.expected(), winograd_tolerance(form, problem))) << seed;
  }
}

TEST(Pooling, MaxMatchesPlainLoopsAndKeepsNan) {
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const int64_t channels = random.one_of({1, 7, 16, 50});
    Shape image{random.between(1, 2), channels};
    const Window window = random_window(random, image);
    ConvolutionProblem problem(random, window, image, channels, channels);
    problem.image().values()[random.between(0, element_count(image) - 1)] = NAN;

    std::vector<double> expected(problem.pixels() * channels, -HUGE_VAL);
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      for (int64_t tap = 0; tap < window.tap_count(); ++tap) {
        const float x = problem.tap_value(i / channels, tap, i % channels).value_or(-INFINITY);
        if (x > expected[i] || std::isnan(x)) expected[i] = x;
      }
    }
    std::vector<float> out(expected.size());
    for_each_pixel_run(Threads(2), window, problem.image().view(), -INFINITY, problem.pixels(),
                       [&](const Taps& taps, int64_t pixel, int64_t count) {
                         kernels().pool(Reduction::Max, taps, {&out[pixel * channels], channels, count, channels});
                       });
    ASSERT_TRUE(all_near(out, expected, 0)) << seed;
  }
}

}  // namespace
}  // namespace ortolan
