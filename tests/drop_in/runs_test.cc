#include <fstream>
#include <future>
#include <thread>

#include "support.h"

namespace {

TEST_F(DropIn, DescribesTheModel) {
  const auto entry = [](const char* key, const char* value) {
    return message(14, message(1, key) + message(2, value));
  };
  const Bytes fields = message(2, "producer") + message(4, "domain") + number(5, 7) + message(6, "about the model") +
                       entry("a", "1") + entry("b", "2");
  const Bytes type = floats({"n", 2, ""});
  const Ort::Session session = load(model(input("x", type) + weight("w", {1}, {1}) + node("Add", {"x", "w"}, {"y"}) +
                                              output("y", type) + message(10, "about the graph"),
                                          fields));
  EXPECT_THAT(session.GetInputNames(), ElementsAre("x"));
  EXPECT_THAT(session.GetOutputNames(), ElementsAre("y"));
  const Ort::TypeInfo info = session.GetInputTypeInfo(0);
  EXPECT_EQ(info.GetTensorTypeAndShapeInfo().GetElementType(), ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  EXPECT_THAT(info.GetTensorTypeAndShapeInfo().GetShape(), ElementsAre(-1, 2, -1));
  const std::vector<const char*> names = info.GetTensorTypeAndShapeInfo().GetSymbolicDimensions();
  EXPECT_THAT(std::vector<std::string>(names.begin(), names.end()), ElementsAre("n", "", ""));

  const Ort::ModelMetadata metadata = session.GetModelMetadata();
  EXPECT_EQ(metadata.GetVersion(), 7);
  EXPECT_STREQ(metadata.GetProducerNameAllocated(allocator).get(), "producer");
  EXPECT_STREQ(metadata.GetDomainAllocated(allocator).get(), "domain");
  EXPECT_STREQ(metadata.GetGraphNameAllocated(allocator).get(), "the graph");
  EXPECT_STREQ(metadata.GetDescriptionAllocated(allocator).get(), "about the model");
  EXPECT_STREQ(metadata.GetGraphDescriptionAllocated(allocator).get(), "about the graph");
  EXPECT_EQ(metadata.GetCustomMetadataMapKeysAllocated(allocator).size(), 2);
  EXPECT_STREQ(metadata.LookupCustomMetadataMapAllocated("b", allocator).get(), "2");
  EXPECT_EQ(metadata.LookupCustomMetadataMapAllocated("c", allocator), nullptr);
  EXPECT_EQ(load(product()).GetModelMetadata().GetVersion(), INT64_MAX);
}

TEST_F(DropIn, AnInitializerThatIsAnInputCanBeFed) {
  Ort::Session session = load(product(input("w", floats({2, 2}))));
  EXPECT_THAT(session.GetInputNames(), ElementsAre("x"));
  // The header's own list of these names leaks them.
  ASSERT_EQ(session.GetOverridableInitializerCount(), 1U);
  EXPECT_STREQ(session.GetOverridableInitializerNameAllocated(0, Ort::AllocatorWithDefaultOptions()).get(), "w");
  EXPECT_THAT(session.GetOverridableInitializerTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape(), ElementsAre(2, 2));
  const std::array names{"x", "w"};
  for (const float scale : {1.0F, 3.0F}) {
    const std::array inputs{tensor({1, 2}, {1, 2}), tensor({scale, 0, 0, scale}, {2, 2})};
    EXPECT_THAT(elements(session.Run({}, names.data(), inputs.data(), 2, &kOutput, 1)[0]),
                ElementsAre(scale, 2 * scale));
    EXPECT_THAT(elements(run(session, inputs[0])), ElementsAre(4, 2));
  }
}

TEST_F(DropIn, LoadFailuresHaveTheirCodesAndWords) {
  EXPECT_THAT(failure_of([&] { Ort::Session(env, "absent.onnx", options); }),
              HasSubstr("3: Load model from absent.onnx failed:Load model absent.onnx failed. File doesn't exist"));
  EXPECT_THAT(failure_of([&] { load(product().substr(0, 60)); }),
              HasSubstr("7: Failed to load model because protobuf parsing failed."));
  EXPECT_THAT(failure_of([&] { load(product(node("acme:Swoosh", {"y"}, {"z"}))); }),
              HasSubstr("is not a registered function/op"));
}

TEST_F(DropIn, WrongArgumentsHaveTheirCodesAndWords) {
  Ort::Session session = load(product());
  const Ort::Value x = tensor({1, 2}, {1, 2});
  const char* const other = "other";
  EXPECT_THAT(failure_of([&] { session.Run({}, &other, &x, 1, &kOutput, 1); }),
              HasSubstr("2: Invalid input name: other"));
  EXPECT_THAT(failure_of([&] { session.Run({}, &kInput, &x, 1, &other, 1); }),
              HasSubstr("2: Invalid output name: other"));
  EXPECT_THAT(failure_of([&] { session.Run({}, nullptr, nullptr, 0, &kOutput, 1); }), HasSubstr("Missing Input: x"));
  EXPECT_THAT(failure_of([&] { session.Run({}, &kInput, &x, 1, nullptr, nullptr, 0); }),
              HasSubstr("2: At least one output should be requested."));
  EXPECT_THAT(failure_of([&] { run(session, tensor<int32_t>({1, 2}, {1, 2})); }),
              HasSubstr("2: Unexpected input data type. Actual: (tensor(int32)) , expected: (tensor(float))"));
  EXPECT_THAT(
      failure_of([&] { run(session, tensor({1, 2}, {2})); }),
      HasSubstr("2: Invalid rank for input: x Got: 1 Expected: 2 Please fix either the inputs/outputs or the model."));
  Ort::Value wide = tensor({0, 0, 0}, {1, 3});
  EXPECT_THAT(failure_of([&] { run_into(session, x, wide); }),
              HasSubstr("2: Got invalid dimensions for output: y for the following indices\n index: 1 Got: 3 Expected: "
                        "2\n Please fix"));
}

TEST_F(DropIn, OurExplanationFollowsItsWords) {
  Ort::Session session = load(product());
  EXPECT_THAT(failure_of([&] { run(session, tensor({1, 2}, {2})); }),
              testing::EndsWith("add a batch axis of size 1 at the front"));
  Ort::Value tall = tensor({0, 0, 0, 0}, {2, 2});
  EXPECT_THAT(failure_of([&] { run_into(session, tensor({1, 2}, {1, 2}), tall); }),
              HasSubstr("output 'y' is float32[1, 2], but the tensor given for it is float32[2, 2]"));
}

TEST_F(DropIn, TheCallersBuffersAreUsedInPlaceRunAfterRun) {
  Ort::Session session = load(product());
  Floats x(2);
  Floats y(2);
  const Ort::Value in = view(x, {1, 2});
  Ort::Value out = view(y, {1, 2});
  for (int turn = 0; turn < 1000; ++turn) {
    x[0] = static_cast<float>(turn);
    run_into(session, in, out);
    ASSERT_THAT(y, ElementsAre(0, 2 * turn));
  }
  Ort::Value allocated = tensor({0, 0}, {1, 2});
  run_into(session, in, allocated);
  EXPECT_EQ(elements(allocated), y);
}

TEST_F(DropIn, AnEchoIsCopiedIntoTheCallersBuffer) {
  Ort::Session session = load(echo(floats({2})));
  Floats x{1, 2};
  Floats y(2);
  Ort::Value out = view(y, {2});
  run_into(session, view(x, {2}), out);
  x[0] = 9;
  EXPECT_THAT(y, ElementsAre(1, 2));
  EXPECT_THAT(elements(run(session, out)), ElementsAre(1, 2));
}

TEST_F(DropIn, OneBufferMayBeBothInputAndOutput) {
  const Bytes type = floats({40, 40});
  Ort::Session session = load(model(input("x", type) + node("Transpose", {"x"}, {"y"}) + output("y", type)));
  Floats state(1600);
  state[1] = 5;
  Ort::Value both = view(state, {40, 40});
  run_into(session, both, both);
  EXPECT_EQ(state[1], 0);
  EXPECT_EQ(state[40], 5);
}

TEST_F(DropIn, ManyThreadsShareASession) {
  Ort::Session session = load(product());
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 10; ++caller) {
    callers.emplace_back([&session, x = static_cast<float>(caller)] {
      for (int turn = 0; turn < 10; ++turn)
        EXPECT_THAT(elements(run(session, tensor({x, 1}, {1, 2}))), ElementsAre(2, 2 * x));
    });
  }
}

TEST_F(DropIn, TerminateEndsAnEndlessLoop) {
  const Bytes flag = tensor_type(ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, {});
  const Bytes body = input("turn", tensor_type(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, {})) + input("go", flag) +
                     input("a", flag) + node("Identity", {"go"}, {"on"}) + node("Not", {"a"}, {"b"}) +
                     output("on", flag) + output("b", flag);
  Ort::Session session = load(
      model(input("x", flag) + node("Loop", {"", "x", "x"}, {"y"}, graph_attribute("body", body)) + output("y", flag)));
  Ort::Value x = Ort::Value::CreateTensor<bool>(allocator, nullptr, 0);
  *x.GetTensorMutableData<bool>() = true;
  Ort::RunOptions settings;
  std::future<std::string> outcome =
      std::async(std::launch::async, [&] { return failure_of([&] { run(session, x, settings); }); });
  ASSERT_EQ(outcome.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  settings.SetTerminate();
  EXPECT_THAT(outcome.get(), HasSubstr("Exiting due to terminate flag being set to true."));
  *x.GetTensorMutableData<bool>() = false;
  EXPECT_FALSE(*run(session, x, settings.UnsetTerminate()).GetTensorData<bool>());
}

struct AsyncCall {
  void start(Ort::Session& session, const Ort::Value& x) {
    const auto finish = [](void* user_data, OrtValue** /*outputs*/, size_t /*count*/, OrtStatus* status) {
      auto& call = *static_cast<AsyncCall*>(user_data);
      call.doomed = Ort::Session{nullptr};
      call.outcome.set_value(status == nullptr ? "" : Ort::Status(status).GetErrorMessage());
    };
    session.RunAsync(Ort::RunOptions{nullptr}, &kInput, &x, 1, &kOutput, &y, 1, finish, this);
  }

  Ort::Value y{nullptr};
  Ort::Session doomed{nullptr};
  std::promise<std::string> outcome;
};

TEST_F(DropIn, RunAsyncFillsTheOutputAndCallsBack) {
  options.SetIntraOpNumThreads(2);
  Ort::Session session = load(product());
  const Ort::Value x = tensor({1, 2}, {1, 2});
  std::array<AsyncCall, 20> calls;
  calls[0].y = tensor({0, 0}, {1, 2});
  for (AsyncCall& call : calls) call.start(session, x);
  for (AsyncCall& call : calls) {
    EXPECT_EQ(call.outcome.get_future().get(), "");
    EXPECT_THAT(elements(call.y), ElementsAre(4, 2));
  }
  AsyncCall wrong;
  const Ort::Value flat = tensor({1, 2}, {2});
  wrong.start(session, flat);
  EXPECT_THAT(wrong.outcome.get_future().get(), HasSubstr("Invalid rank"));
}

TEST_F(DropIn, RunAsyncNeedsASecondThread) {
  options.SetIntraOpNumThreads(1);
  Ort::Session session = load(product());
  EXPECT_THAT(failure_of([&] { AsyncCall().start(session, tensor({1, 2}, {1, 2})); }),
              HasSubstr("2: intra op thread pool must have at least one thread for RunAsync"));
}

TEST_F(DropIn, ACallbackMayReleaseItsSession) {
  AsyncCall call;
  call.doomed = load(product());
  const Ort::Value x = tensor({1, 2}, {1, 2});
  call.start(call.doomed, x);
  EXPECT_EQ(call.outcome.get_future().get(), "");
  EXPECT_THAT(elements(call.y), ElementsAre(4, 2));
}

TEST_F(DropIn, BindingsServeManyRuns) {
  Ort::Session session = load(product());
  Ort::IoBinding binding(session);
  Floats x{1, 2};
  Floats y(2);
  binding.BindInput("x", view(x, {1, 2}));
  binding.BindOutput("y", view(y, {1, 2}));
  binding.SynchronizeInputs();
  session.Run({}, binding);
  EXPECT_THAT(y, ElementsAre(4, 2));
  x[0] = 5;
  session.Run({}, binding);
  EXPECT_THAT(y, ElementsAre(4, 10));

  binding.ClearBoundOutputs();
  binding.BindOutput("y", cpu());
  session.Run({}, binding);
  const std::vector<Ort::Value> first = binding.GetOutputValues();
  binding.BindInput("x", tensor({1, 1, 2, 2}, {2, 2}));
  session.Run({}, binding);
  EXPECT_THAT(binding.GetOutputNames(), ElementsAre("y"));
  EXPECT_THAT(elements(first[0]), ElementsAre(4, 10));
  EXPECT_THAT(elements(binding.GetOutputValues()[0]), ElementsAre(2, 2, 4, 4));
}

Floats numbers_in(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(std::getline(file, line), line);
  std::ranges::replace_if(line, [](char letter) { return letter == '[' || letter == ']' || letter == ','; }, ' ');
  std::istringstream numbers(line);
  return {std::istream_iterator<float>(numbers), {}};
}

TEST_F(DropIn, SqueezeNetGivesItsReferenceOutput) {
  const char* data = std::getenv("ORTOLAN_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "ORTOLAN_TEST_DATA is not set";
  const std::filesystem::path suite = std::filesystem::path(data) / "ort-suite";
  const Ort::Value picture = tensor(numbers_in(suite / "bench.in"), {1, 3, 224, 224});
  const Floats expected = numbers_in(suite / "bench.expected_out");
  const char* const input_name = "data_0";
  const char* const output_name = "softmaxout_1";
  for (const GraphOptimizationLevel level : {ORT_DISABLE_ALL, ORT_ENABLE_EXTENDED}) {
    options.SetGraphOptimizationLevel(level);
    Ort::Session session(env, (suite / "squeezenet.onnx").c_str(), options);
    EXPECT_THAT(session.GetInputNames(), ElementsAre(input_name));
    EXPECT_EQ(session.GetOverridableInitializerCount(), 0);
    const Floats scores = elements(session.Run({}, &input_name, &picture, 1, &output_name, 1)[0]);
    ASSERT_EQ(scores.size(), expected.size());
    for (size_t i = 0; i < scores.size(); ++i) EXPECT_NEAR(scores[i], expected[i], 1e-3 + 1.7e-2 * expected[i]);
  }
}

}  // namespace
