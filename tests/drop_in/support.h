#pragma once

#include <gmock/gmock.h>
#include <onnxruntime_cxx_api.h>

#include <filesystem>

#include "models.h"

using namespace models;
using testing::ElementsAre;
using testing::HasSubstr;
using Floats = std::vector<float>;
using Sizes = std::vector<int64_t>;

inline const Ort::MemoryInfo& cpu() {
  static const auto info = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeCPUOutput);
  return info;
}

template <class T>
Ort::Value view(std::vector<T>& values, const Sizes& shape) {
  return Ort::Value::CreateTensor(cpu(), values.data(), values.size(), shape.data(), shape.size());
}

template <class T = float>
Ort::Value tensor(const std::vector<T>& values, const Sizes& shape) {
  auto value = Ort::Value::CreateTensor<T>(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size());
  std::ranges::copy(values, value.template GetTensorMutableData<T>());
  return value;
}

template <class T = float, class Value>
std::vector<T> elements(const Value& value) {
  const T* first = value.template GetTensorData<T>();
  return {first, first + value.GetTensorTypeAndShapeInfo().GetElementCount()};
}

inline const char* const kInput = "x";
inline const char* const kOutput = "y";

inline Ort::Value run(Ort::Session& session, const Ort::Value& x,
                      const Ort::RunOptions& options = Ort::RunOptions{nullptr}) {
  return std::move(session.Run(options, &kInput, &x, 1, &kOutput, 1)[0]);
}

inline void run_into(Ort::Session& session, const Ort::Value& x, Ort::Value& y) {
  session.Run(Ort::RunOptions{nullptr}, &kInput, &x, 1, &kOutput, &y, 1);
}

/// The code and message of what `action` throws, as "2: message".
template <class Action>
std::string failure_of(Action action) {
  try {
    action();
  } catch (const Ort::Exception& error) {
    return std::to_string(error.GetOrtErrorCode()) + ": " + error.what();
  }
  return "no failure";
}

/// Each test has an environment and a folder of its own.
class DropIn : public testing::Test {
 protected:
  DropIn() { std::filesystem::create_directories(folder); }
  ~DropIn() override { std::filesystem::remove_all(folder); }

  Ort::Session load(const Bytes& bytes) const { return {env, bytes.data(), bytes.size(), options}; }

  const std::filesystem::path folder = testing::TempDir() + "ortolan_drop_in_" + std::to_string(getpid());
  Ort::Env env;
  Ort::SessionOptions options;
  Ort::AllocatorWithDefaultOptions allocator;
};
