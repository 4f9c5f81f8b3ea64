#include <ortolan/ortolan.h>

#include <fstream>
#include <sstream>
#include <thread>

#include "support.h"

namespace ortolan {
namespace {

const char* const kDigitsModel = ORTOLAN_DEMO_FOLDER "/digits.onnx";

std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

std::vector<float> first_output(const Model& model, const Tensor& input) {
  const Tensor output = model.run({{model.inputs()[0].name, input}})[0];
  return {output.values<float>().begin(), output.values<float>().end()};
}

Tensor random_digits(int seed, int64_t batch) {
  return {{batch, 1, 8, 8}, Random(seed).floats(batch * 64)};
}

// What would dangle, or count bytes as elements, does not compile.
template <class T>
concept HasInputs = requires(T model) { std::forward<T>(model).inputs().size(); };
template <class T>
concept HasValues = requires(T tensor) { std::forward<T>(tensor).template values<float>().size(); };
template <class T>
concept CanBeViewed = requires(T values) { Tensor::view({1}, std::forward<T>(values)); };

static_assert(HasInputs<Model&> && !HasInputs<Model&&>);
static_assert(HasValues<Tensor&> && !HasValues<Tensor&&>);
static_assert(CanBeViewed<std::vector<float>&> && CanBeViewed<std::span<const float>> &&
              !CanBeViewed<std::vector<float>&&>);
static_assert(!CanBeViewed<float*> && !CanBeViewed<std::vector<char>&> && !CanBeViewed<std::span<std::byte>>);
static_assert(!std::convertible_to<Dimension, int64_t> && !std::convertible_to<decltype(Dimension::size), int64_t>);

TEST(Api, AByteCountIsNotAnElementCount) {
  const std::vector<float> values(24);
  EXPECT_EQ(error_of([&] { Tensor::view({2, 3}, values); }),
            "shape [2, 3] needs 6 elements, but 24 of float32 were given; that is their size in bytes");
}

TEST(Api, PixelsAreNotFloats) {
  const Model model(kDigitsModel);
  const Tensor pixels({1, 1, 8, 8}, std::vector<uint8_t>(64));
  EXPECT_TRUE(error_of([&] {
                model.run({{"picture", pixels}});
              }).starts_with("input 'picture' is uint8[1, 1, 8, 8], but the model takes float32[batch, 1, 8, 8]"));
  EXPECT_EQ(error_of([&] { pixels.values<float>(); }), "a tensor of uint8 cannot be read as float32");
}

TEST(Api, AFreeDimensionHasNoSize) {
  const Model model(kDigitsModel);
  const Port& port = model.inputs()[0];
  EXPECT_EQ(port.dimensions.value().at(0), (Dimension{std::nullopt, "batch"}));
  EXPECT_EQ(port.shape({{"batch", 5}}), (Shape{5, 1, 8, 8}));
  EXPECT_NE(error_of([&] { port.shape(); }).find("give its size under the name 'batch'"), std::string::npos);
  EXPECT_NE(error_of([] { Tensor::zeros(DataType::Float32, {-1, 3}); }).find("needs its real size"), std::string::npos);
}

TEST(Api, TensorsOwnTheirDataUnlessTheyAreViews) {
  std::vector<int64_t> values{1, 2};
  const Tensor copy({2}, values);
  Tensor view = Tensor::view({2}, values);
  values[0] = 7;
  EXPECT_EQ(copy.values<int64_t>()[0], 1);
  EXPECT_EQ(view.values<int64_t>()[0], 7);
  EXPECT_THROW(view.mutable_values<int64_t>(), Error);
}

TEST(Api, StridedTensorsAreReadAsTheyLie) {
  const std::vector<float> values{1, 2, 3, 4, 5, 6};
  const Tensor transposed = Tensor::wrap(DataType::Float32, {3, 2}, {1, 3}, values.data(), nullptr);
  EXPECT_THROW(transposed.values<float>(), Error);
  const Tensor dense = transposed.clone();
  const Tensor integers = transposed.cast(DataType::Int32);
  EXPECT_TRUE(std::ranges::equal(dense.values<float>(), std::vector{1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(std::ranges::equal(integers.values<int32_t>(), dense.values<float>()));
}

TEST(Api, AModelFromMemoryNeedsThatMemoryOnlyWhileLoading) {
  std::string bytes = contents_of(kDigitsModel);
  const Model model = Model::from_bytes(std::as_bytes(std::span(bytes)));
  std::ranges::fill(bytes, 0);
  EXPECT_EQ(first_output(model, random_digits(0, 2)), first_output(Model(kDigitsModel), random_digits(0, 2)));
}

TEST(Api, OneModelServesManyThreadsAtChangingSizes) {
  const Model model(kDigitsModel, {.threads = 3});
  const Model serial(kDigitsModel, {.threads = 1});
  std::vector<std::jthread> callers;
  callers.reserve(8);
  for (int caller = 0; caller < 8; ++caller) {
    callers.emplace_back([&, caller] {
      for (int turn = 0; turn < 40; ++turn) {
        const Tensor input = random_digits(turn, (caller * 7 + turn) % 25);
        EXPECT_EQ(first_output(model, input), first_output(serial, input));
      }
    });
  }
}

/// The numbers after the first line of one of the reference files.
std::vector<float> numbers_in(const std::filesystem::path& path) {
  std::string text = contents_of(path);
  std::ranges::replace_if(
      text, [](char character) { return character == '[' || character == ']' || character == ','; }, ' ');
  std::istringstream numbers(text.substr(text.find('\n')));
  return {std::istream_iterator<float>(numbers), {}};
}

TEST(Api, SqueezeNetGivesItsReferenceOutput) {
  const char* data = std::getenv("ORTOLAN_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "ORTOLAN_TEST_DATA is not set";
  const std::filesystem::path folder = std::filesystem::path(data) / "ort-suite";
  const Tensor input({1, 3, 224, 224}, numbers_in(folder / "bench.in"));
  const std::vector<float> expected = numbers_in(folder / "bench.expected_out");
  ASSERT_EQ(expected.size(), 1000);
  for (const bool rewrite : {true, false}) {
    const std::vector<float> scores = first_output(Model(folder / "squeezenet.onnx", {.rewrite = rewrite}), input);
    ASSERT_EQ(scores.size(), expected.size());
    // The tolerance of the suite that the files come from: its own engine is 0.4% off them.
    for (size_t i = 0; i < scores.size(); ++i) EXPECT_NEAR(scores[i], expected[i], 1e-3 + 1.7e-2 * expected[i]);
    EXPECT_EQ(std::ranges::max_element(scores) - scores.begin(), std::ranges::max_element(expected) - expected.begin());
  }
}

}  // namespace
}  // namespace ortolan
