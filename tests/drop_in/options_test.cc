#include <dlfcn.h>

#include <fstream>

#include "support.h"

namespace {

TEST_F(DropIn, IsOrtolanUnderEveryName) {
  EXPECT_THAT(Ort::GetBuildInfoString(), HasSubstr("Ortolan"));
  EXPECT_THAT(Ort::GetVersionString(), testing::MatchesRegex("1\\.3[0-9]\\.[0-9]"));
  for (const char* name :
       {"libonnxruntime.so", "onnxruntime.so", "onnxruntime.dll", "/nowhere/libonnxruntime.so.1.16.3"}) {
    void* library = dlopen(name, RTLD_NOW);
    ASSERT_NE(library, nullptr) << name;
    EXPECT_EQ(reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"))(), OrtGetApiBase());
    dlclose(library);
  }
  EXPECT_EQ(dlopen("libonnxruntime_providers_absent.so", RTLD_NOW), nullptr);
}

TEST_F(DropIn, EveryVersionGetsTheWholeTable) {
  for (uint32_t version = 1; version <= 32; ++version) EXPECT_EQ(OrtGetApiBase()->GetApi(version), &Ort::GetApi());
  testing::internal::CaptureStderr();
  EXPECT_EQ(OrtGetApiBase()->GetApi(0), nullptr);
  EXPECT_EQ(OrtGetApiBase()->GetApi(1000), nullptr);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("version [1000] is not available"));
  EXPECT_EQ(Ort::GetApi().GetTrainingApi(1), nullptr);
  EXPECT_THAT(failure_of([&] { Ort::ModelCompilationOptions(env, options); }), HasSubstr("9: The compile API"));
}

TEST_F(DropIn, ANullPointerIsAnError) {
  size_t count = 0;
  EXPECT_THAT(failure_of([&] { Ort::ThrowOnError(Ort::GetApi().SessionGetInputCount(nullptr, &count)); }),
              HasSubstr("2: SessionGetInputCount was given a null pointer"));
  Ort::GetApi().ReleaseSession(nullptr);
  Ort::GetApi().ReleaseValue(nullptr);
  Ort::GetApi().ReleaseEnv(nullptr);
}

TEST_F(DropIn, SessionOptions) {
  options.SetExecutionMode(ORT_PARALLEL)
      .SetIntraOpNumThreads(2)
      .SetInterOpNumThreads(4)
      .SetLogId("id")
      .SetLogSeverityLevel(3);
  options.EnableMemPattern().DisableMemPattern().EnableCpuMemArena().DisableCpuMemArena().SetDeterministicCompute(true);
  options.EnableProfiling("unused").DisableProfiling().AddConfigEntry("unknown.key", "value");
  Ort::ThrowOnError(Ort::GetApi().SetSessionLogVerbosityLevel(options, 1));
  const auto add_cpu = reinterpret_cast<OrtStatus* (*)(OrtSessionOptions*, int)>(
      dlsym(RTLD_DEFAULT, "OrtSessionOptionsAppendExecutionProvider_CPU"));
  Ort::ThrowOnError(add_cpu(options, 1));
  EXPECT_EQ(options.Clone().GetConfigEntry("unknown.key"), "value");
  EXPECT_FALSE(options.HasConfigEntry("other.key"));
  EXPECT_THAT(failure_of([&] { options.AddConfigEntry("", "value"); }), HasSubstr("2: Config key is empty"));
  EXPECT_THAT(failure_of([&] { options.SetGraphOptimizationLevel(static_cast<GraphOptimizationLevel>(10)); }),
              HasSubstr("2: graph_optimization_level is not valid"));
  for (const int level : {0, 1, 2, 3, 99}) {
    options.SetGraphOptimizationLevel(static_cast<GraphOptimizationLevel>(level));
    Ort::Session session = load(product());
    EXPECT_THAT(elements(run(session, tensor({1, 2}, {1, 2}))), ElementsAre(4, 2));
  }
}

TEST_F(DropIn, RunOptions) {
  Ort::RunOptions settings;
  settings.SetRunLogSeverityLevel(3).SetRunLogVerbosityLevel(1).SetRunTag("tag").AddConfigEntry("unknown.key", "value");
  EXPECT_EQ(settings.GetRunLogSeverityLevel(), 3);
  EXPECT_EQ(settings.GetRunLogVerbosityLevel(), 1);
  EXPECT_STREQ(settings.GetRunTag(), "tag");
  EXPECT_STREQ(settings.GetConfigEntry("unknown.key"), "value");
  EXPECT_THAT(failure_of([&] { settings.AddConfigEntry("", "value"); }), HasSubstr("2: Config key is empty"));
}

TEST_F(DropIn, OtherProvidersAreRefused) {
  for (const std::string name : {"XNNPACK", "SNPE", "QNN", "CoreML", "DmlExecutionProvider"}) {
    EXPECT_THAT(failure_of([&] { options.AppendExecutionProvider(name); }),
                HasSubstr("2: " + name + " execution provider is not supported in this build. "));
  }
  EXPECT_THAT(failure_of([&] { options.AppendExecutionProvider("cpu"); }), HasSubstr("2: Unknown provider name 'cpu'"));
  EXPECT_THAT(failure_of([] { Ort::TensorRTProviderOptions(); }),
              HasSubstr("1: TensorRT execution provider is not enabled"));
  EXPECT_THAT(Ort::GetAvailableProviders(),
              testing::AnyOf(ElementsAre("CPUExecutionProvider"),
                             ElementsAre("CUDAExecutionProvider", "CPUExecutionProvider")));
}

TEST_F(DropIn, TheOneDeviceIsTheCpu) {
  const std::vector<Ort::ConstEpDevice> devices = env.GetEpDevices();
  ASSERT_EQ(devices.size(), 1);
  EXPECT_STREQ(devices[0].EpName(), "CPUExecutionProvider");
  EXPECT_EQ(devices[0].Device().Type(), OrtHardwareDeviceType_CPU);
  options.AppendExecutionProvider_V2(env, devices, Ort::KeyValuePairs());
  EXPECT_EQ(load(product()).GetMemoryInfoForInputs().at(0).GetAllocatorName(), "Cpu");
}

TEST_F(DropIn, FreeDimensionsCanBeFixed) {
  for (const bool by_name : {true, false}) {
    options = Ort::SessionOptions();
    // The C++ wrapper of the second calls the first by mistake.
    Ort::ThrowOnError(by_name ? Ort::GetApi().AddFreeDimensionOverrideByName(options, "n", 3)
                              : Ort::GetApi().AddFreeDimensionOverride(options, "DATA_BATCH", 3));
    Ort::Session session = load(product());
    EXPECT_THAT(session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape(), ElementsAre(3, 2));
    EXPECT_THAT(failure_of([&] { run(session, tensor({1, 2}, {1, 2})); }), HasSubstr("index: 0 Got: 1 Expected: 3"));
  }
}

TEST_F(DropIn, AnInitializerReplacesTheModelsInTwoSessions) {
  Floats identity{1, 0, 0, 1};
  const Ort::Value replacement = view(identity, {2, 2});
  options.AddInitializer("w", replacement);
  const Bytes bytes = product();
  const Ort::PrepackedWeightsContainer container;
  Ort::Session first(env, bytes.data(), bytes.size(), options, container);
  Ort::Session second(env, bytes.data(), bytes.size(), options, container);
  EXPECT_THAT(elements(run(first, tensor({1, 2}, {1, 2}))), ElementsAre(1, 2));
  EXPECT_THAT(elements(run(second, tensor({3, 4}, {1, 2}))), ElementsAre(3, 4));
}

TEST_F(DropIn, DenormalsAreZeroOnRequestAndOnlyInTheRun) {
  const Ort::Value tiny = tensor({1e-40F, 0}, {1, 2});
  Ort::Session exact = load(product());
  options.AddConfigEntry("session.set_denormal_as_zero", "1");
  Ort::Session flushing = load(product());
  EXPECT_EQ(elements(run(flushing, tiny))[1], 0);
  EXPECT_GT(elements(run(exact, tiny))[1], 0);
}

TEST_F(DropIn, OptionsThatCannotBeHonouredAreRefused) {
  options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  EXPECT_THAT(failure_of([&] { load(product()); }), HasSubstr("fallback to CPU EP has been explicitly disabled"));
  options = Ort::SessionOptions();
  options.SetOptimizedModelFilePath((folder / "saved.ort").c_str());
  EXPECT_THAT(failure_of([&] { load(product()); }), HasSubstr("9: Ortolan does not read or write the .ort format"));
}

TEST_F(DropIn, TheSavedModelLoads) {
  const auto path = folder / "saved.onnx";
  options.SetLogSeverityLevel(3).SetOptimizedModelFilePath(path.c_str());
  load(product());
  Ort::Session session(env, path.c_str(), Ort::SessionOptions{nullptr});
  EXPECT_THAT(elements(run(session, tensor({1, 2}, {1, 2}))), ElementsAre(4, 2));
}

TEST_F(DropIn, ProfilingWritesATrace) {
  const std::string prefix = folder / "profile";
  options.EnableProfiling(prefix.c_str());
  Ort::Session session = load(product());
  run(session, tensor({1, 2}, {1, 2}));
  EXPECT_GT(session.GetProfilingStartTimeNs(), 0);
  const std::string path = session.EndProfilingAllocated(allocator).get();
  EXPECT_THAT(path, testing::AllOf(testing::StartsWith(prefix + "_"), testing::EndsWith(".json")));
  std::ostringstream trace;
  trace << std::ifstream(path).rdbuf();
  EXPECT_THAT(trace.str(), testing::AllOf(HasSubstr("the y_kernel_time"), HasSubstr("model_run")));
}

void collect(void* lines, OrtLoggingLevel level, const char* /*category*/, const char* id, const char* /*place*/,
             const char* message) {
  *static_cast<std::string*>(lines) += std::to_string(level) + " " + id + ": " + message + "\n";
}

TEST(Environment, IsOneObjectWithACustomLoggerAndGlobalThreads) {
  Ort::ThreadingOptions threading;
  threading.SetGlobalIntraOpNumThreads(3)
      .SetGlobalInterOpNumThreads(2)
      .SetGlobalSpinControl(0)
      .SetGlobalDenormalAsZero();
  std::string lines;
  const Ort::Env env(threading, collect, &lines, ORT_LOGGING_LEVEL_VERBOSE, "mine");
  EXPECT_EQ(static_cast<OrtEnv*>(Ort::Env()), static_cast<OrtEnv*>(env));
  const Bytes bytes = product();
  Ort::SessionOptions options;
  options.DisablePerSessionThreads();
  Ort::Session session(env, bytes.data(), bytes.size(), options);
  EXPECT_THAT(elements(run(session, tensor({1e-40F, 2}, {1, 2}))), ElementsAre(4, 0));
  EXPECT_THAT(lines, testing::AllOf(HasSubstr("1 mine: Ortolan"), HasSubstr("threads: 3")));
}

TEST_F(DropIn, GlobalThreadsNeedSuchAnEnvironment) {
  options.DisablePerSessionThreads();
  EXPECT_THAT(failure_of([&] { load(product()); }), HasSubstr("must be created with"));
}

}  // namespace
