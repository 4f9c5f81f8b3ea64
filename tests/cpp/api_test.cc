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

TEST(Api, ResultsGoIntoTheCallersMemory) {
  const Model model(kDigitsModel);
  const Tensor input = random_digits(0, 2);
  std::vector<float> scores(20);
  std::vector<NamedTensor> outputs{{"digit", Tensor::buffer({2, 10}, scores)}};
  model.run_into({{"picture", input}}, outputs);
  EXPECT_EQ(scores, first_output(model, input));

  outputs[0].tensor = Tensor::view({2, 10}, scores);
  EXPECT_NE(error_of([&] { model.run_into({{"picture", input}}, outputs); }).find("read-only"), std::string::npos);
}

TEST(Api, AStoppedRunLeavesTheModelUsable) {
  const Model model(kDigitsModel);
  std::atomic<bool> stop = true;
  const auto run = [&] { return model.run({{"picture", random_digits(0, 1)}}, {}, {.stop = &stop}); };
  EXPECT_EQ(error_of(run), "the run was stopped");
  stop = false;
  EXPECT_EQ(run().size(), 1);
}

TEST(Api, ALimitEndsOnlyItsOwnRun) {
  const Model model(kDigitsModel);
  const std::vector<NamedTensor> inputs{{"picture", random_digits(0, 1000)}};
  EXPECT_NE(error_of([&] { model.run(inputs, {}, {.memory_limit = 1000}); }).find("limit is 1000 bytes"),
            std::string::npos);
  EXPECT_NE(error_of([&] { model.run(inputs, {}, {.timeout = std::chrono::seconds(0)}); }).find("must be positive"),
            std::string::npos);
  EXPECT_EQ(model.run(inputs, {}, {.timeout = std::chrono::hours(1), .memory_limit = 1 << 30}).size(), 1);
}

Model with_own_softmax(Kernel kernel) {
  Options options;
  options.operators["Softmax"] = [kernel = std::move(kernel)](const CustomNode& node) {
    EXPECT_EQ(to_string(node.inputs.at(0)), "float32[?, 10]");
    return kernel;
  };
  return Model(kDigitsModel, options);
}

TEST(Api, AUsersOperatorTakesThePlaceOfOurs) {
  const Model model = with_own_softmax([](std::span<const Tensor> inputs) {
    Tensor ones = Tensor::uninitialized(DataType::Float32, inputs[0].shape());
    std::ranges::fill(ones.mutable_values<float>(), 1);
    return std::vector{ones};
  });
  EXPECT_EQ(first_output(model, random_digits(0, 3)), std::vector<float>(30, 1));
}

TEST(Api, AUsersOperatorIsHeldToItsOutputsAndItsErrorsNameTheNode) {
  const auto message_of = [](Kernel kernel) {
    return error_of([&] { first_output(with_own_softmax(std::move(kernel)), random_digits(0, 1)); });
  };
  const std::string thrown = message_of([](auto) -> std::vector<Tensor> { throw std::out_of_range("no luck"); });
  EXPECT_TRUE(thrown.starts_with("Softmax node") && thrown.find("no luck") != std::string::npos) << thrown;
  const std::string wrong = message_of([](auto inputs) { return std::vector{inputs[0].cast(DataType::Int8)}; });
  EXPECT_NE(wrong.find("its kernel gave int8[1, 10] for 'digit', which is float32[?, ?]"), std::string::npos) << wrong;
}

}  // namespace
}  // namespace ortolan
