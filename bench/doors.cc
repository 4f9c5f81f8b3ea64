// What a run costs through each native interface, on a model so small that little else shows: `doors MODEL`.
#include <onnxruntime_cxx_api.h>
#include <ortolan/ortolan.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace {

template <class Action>
double nanoseconds_for(Action action) {
  constexpr int kRuns = 2000;
  const auto start = std::chrono::steady_clock::now();
  for (int run = 0; run < kRuns; ++run) action();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / kRuns;
}

void compare(const char* path) {
  const ortolan::Model model(path, {.threads = 1});
  const ortolan::Port& port = model.inputs().at(0);
  ortolan::Shape shape;
  for (const ortolan::Dimension& dimension : port.dimensions.value()) shape.push_back(dimension.size.value_or(1));
  ortolan::Tensor input = ortolan::Tensor::zeros(ortolan::DataType::Float32, shape);

  const Ort::Env environment;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session session(environment, path, options);
  const std::span values = input.mutable_values<float>();
  const auto where = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const auto value = Ort::Value::CreateTensor(where, values.data(), values.size(), shape.data(), shape.size());
  const char* const input_name = port.name.c_str();
  const char* const output_name = model.outputs().at(0).name.c_str();

  double direct = HUGE_VAL;
  double through_abi = HUGE_VAL;
  for (int round = 0; round < 50; ++round) {
    direct = std::min(direct, nanoseconds_for([&] { model.run({{port.name, input}}); }));
    through_abi = std::min(through_abi, nanoseconds_for([&] {
                             session.Run(Ort::RunOptions{nullptr}, &input_name, &value, 1, &output_name, 1);
                           }));
  }
  std::printf("C++ API %.0f ns, ONNX Runtime's API %.0f ns (%s)\n", direct, through_abi,
              Ort::GetBuildInfoString().c_str());
}

}  // namespace

int main(int count, char** arguments) try {
  for (const char* path : std::span(arguments, count).subspan(1)) compare(path);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
