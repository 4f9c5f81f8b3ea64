#pragma once

#include <ortolan/options.h>

#include "ort/custom_operators.h"
#include "ort/environment.h"
#include "ort/key_values.h"

namespace ortolan::ort {

/// Settings by string. Unknown ones are accepted, since most are tuning for parts of ONNX Runtime that we lack.
struct Config {
  void add(const std::string& key, const std::string& value);
  bool is_on(const std::string& key) const { return at(key) == "1"; }

  /// Empty if it is not set.
  std::string at(const std::string& key) const;

  OrtKeyValuePairs::Entries entries;
};

/// A flag that a run can go on reading after the program has released the options that set it.
using SharedFlag = std::shared_ptr<std::atomic<bool>>;

}  // namespace ortolan::ort

struct OrtSessionOptions {
  ortolan::Options engine;
  ortolan::ort::Config config;
  std::vector<const OrtCustomOpDomain*> custom_domains;
  bool uses_global_threads = false;
  bool shapes_threads = false;
  std::optional<std::string> profile_prefix;
  std::string optimized_model_path;
  ortolan::ort::SharedFlag load_is_canceled = std::make_shared<std::atomic<bool>>();

  int log_level = -1;  // Negative for the environment's.
  std::string log_id;
  OrtLoggingFunction log_function = nullptr;
  void* log_user_data = nullptr;

  // These change nothing, but can be read back.
  ExecutionMode execution_mode = ExecutionMode::Sequential;
  bool uses_memory_pattern = true;
};

struct OrtRunOptions {
  /// Also takes up the limits that are ours.
  void add_config(const std::string& key, const std::string& value);

  ortolan::ort::SharedFlag terminate = std::make_shared<std::atomic<bool>>();
  ortolan::ort::Config config;
  std::optional<std::string> profile_prefix;
  std::optional<std::chrono::duration<double>> timeout;
  std::optional<size_t> memory_limit;
  std::string tag;
  int log_level = -1;
  int log_verbosity = 0;
};
