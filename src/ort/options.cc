#include "ort/options.h"

#include <charconv>

#include "ort/table.h"
#include "ort/values.h"

namespace ortolan::ort {
namespace {

using SessionOptions = OrtSessionOptions;

void set_level(SessionOptions& options, GraphOptimizationLevel level) {
  using enum GraphOptimizationLevel;
  require_argument((level >= None && level <= Layout) || level == All,
                   "graph_optimization_level is not valid: it is {}, not 0, 1, 2, 3 or 99", static_cast<int>(level));
  options.engine.rewrite = level != None;
}

void add_weight(SessionOptions& options, const std::string& name, Tensor weight) {
  require_argument(options.engine.weights.emplace(name, std::move(weight)).second,
                   "An OrtValue for this name has already been added: {}", name);
}

void add_model_slots(Table& api) {
  api.add("SetSessionGraphOptimizationLevel",
          [](SessionOptions& options, GraphOptimizationLevel level) { set_level(options, level); });
  api.add("AddFreeDimensionOverride", [](SessionOptions& options, const std::string& denotation, int64_t size) {
    options.engine.sizes_by_denotation[denotation] = size;
  });
  api.add("AddFreeDimensionOverrideByName",
          [](SessionOptions& options, const std::string& name, int64_t size) { options.engine.sizes[name] = size; });
  api.add("AddInitializer", [](SessionOptions& options, const std::string& name, const OrtValue& value) {
    add_weight(options, name, value.for_engine());
  });
  api.add("AddExternalInitializers",
          [](SessionOptions& options, const char* const* names, const OrtValue* const* values, size_t count) {
            for (size_t index = 0; index < count; ++index) {
              const Tensor weight = present(array_of(values, count)[index]).for_engine();
              add_weight(options, &present(array_of(names, count)[index]), weight.clone());
            }
          });
  api.add("SetOptimizedModelFilePath",
          [](SessionOptions& options, const std::string& path) { options.optimized_model_path = path; });
  api.add("SessionOptionsSetLoadCancellationFlag",
          [](SessionOptions& options, bool cancels) { *options.load_is_canceled = cancels; });

  api.add("AddSessionConfigEntry", [](SessionOptions& options, const std::string& key, const std::string& value) {
    options.config.add(key, value);
  });
  api.add("HasSessionConfigEntry", [](const SessionOptions& options, const std::string& key) -> int {
    return options.config.entries.contains(key);
  });
  api.add("GetSessionConfigEntry",
          [](const SessionOptions& options, const std::string& key, char* value, size_t& size) {
            require_argument(options.config.entries.contains(key), "Session config entry '{}' was not found.", key);
            fill_buffer(options.config.at(key), value, size);
          });
  api.add("GetSessionOptionsConfigEntries",
          [](const SessionOptions& options) { return new OrtKeyValuePairs(options.config.entries); });
}

void add_resource_slots(Table& api) {
  api.add("SetIntraOpNumThreads",
          [](SessionOptions& options, int threads) { options.engine.threads = std::max(threads, 0); });
  api.add("DisablePerSessionThreads", [](SessionOptions& options) { options.uses_global_threads = true; });
  api.add("SessionOptionsSetCustomCreateThreadFn",
          [](SessionOptions& options, OrtCreateThread /*create*/) { options.shapes_threads = true; });
  api.add("SessionOptionsSetCustomThreadCreationOptions", [](SessionOptions& /*options*/, void* /*user_data*/) {});
  api.add("SessionOptionsSetCustomJoinThreadFn", [](SessionOptions& /*options*/, OrtJoinThread /*join*/) {});

  // Nodes always run one after another, in planned memory, and give the same bits each time.
  api.add("SetInterOpNumThreads", [](SessionOptions& /*options*/, int /*threads*/) {});
  api.add("SetSessionExecutionMode", [](SessionOptions& options, ExecutionMode mode) {
    require_argument(mode == ExecutionMode::Sequential || mode == ExecutionMode::Parallel,
                     "execution_mode is not valid");
    options.execution_mode = mode;
  });
  api.add("GetSessionExecutionMode", [](const SessionOptions& options) { return options.execution_mode; });
  api.add("EnableMemPattern", [](SessionOptions& options) { options.uses_memory_pattern = true; });
  api.add("DisableMemPattern", [](SessionOptions& options) { options.uses_memory_pattern = false; });
  api.add("GetMemPatternEnabled", [](const SessionOptions& options) -> int { return options.uses_memory_pattern; });
  api.add("EnableCpuMemArena", [](SessionOptions& /*options*/) {});
  api.add("DisableCpuMemArena", [](SessionOptions& /*options*/) {});
  api.add("SetDeterministicCompute", [](SessionOptions& /*options*/, bool /*is_wanted*/) {});
}

void add_reporting_slots(Table& api) {
  api.add("EnableProfiling",
          [](SessionOptions& options, const std::string& prefix) { options.profile_prefix = prefix; });
  api.add("DisableProfiling", [](SessionOptions& options) { options.profile_prefix.reset(); });
  api.add("SetSessionLogId", [](SessionOptions& options, const std::string& id) { options.log_id = id; });
  api.add("SetSessionLogSeverityLevel", [](SessionOptions& options, int level) { options.log_level = level; });
  api.add("SetSessionLogVerbosityLevel", [](SessionOptions& /*options*/, int /*level*/) {});
  api.add("SetUserLoggingFunction", [](SessionOptions& options, OrtLoggingFunction function, void* user_data) {
    options.log_function = function;
    options.log_user_data = user_data;
  });
}

void add_run_option_slots(Table& api) {
  api.add_lifetime<OrtRunOptions>("CreateRunOptions", "ReleaseRunOptions");
  api.add("RunOptionsSetTerminate", [](OrtRunOptions& options) { *options.terminate = true; });
  api.add("RunOptionsUnsetTerminate", [](OrtRunOptions& options) { *options.terminate = false; });
  api.add("RunOptionsSetRunTag",
          [](OrtRunOptions& options, const char* tag) { options.tag = tag == nullptr ? "" : tag; });
  api.add("RunOptionsGetRunTag", [](const OrtRunOptions& options) { return options.tag.c_str(); });
  api.add("RunOptionsSetRunLogSeverityLevel", [](OrtRunOptions& options, int level) { options.log_level = level; });
  api.add("RunOptionsGetRunLogSeverityLevel", [](const OrtRunOptions& options) { return options.log_level; });
  api.add("RunOptionsSetRunLogVerbosityLevel",
          [](OrtRunOptions& options, int level) { options.log_verbosity = level; });
  api.add("RunOptionsGetRunLogVerbosityLevel", [](const OrtRunOptions& options) { return options.log_verbosity; });
  api.add("RunOptionsEnableProfiling",
          [](OrtRunOptions& options, const std::string& prefix) { options.profile_prefix = prefix; });
  api.add("RunOptionsDisableProfiling", [](OrtRunOptions& options) { options.profile_prefix.reset(); });
  api.add("AddRunConfigEntry", [](OrtRunOptions& options, const std::string& key, const std::string& value) {
    options.add_config(key, value);
  });
  api.add_plain("GetRunConfigEntry", [](const OrtRunOptions& options, const std::string& key) {
    return value_for(options.config.entries, key);
  });
}

}  // namespace

void Config::add(const std::string& key, const std::string& value) {
  constexpr size_t kLongestKey = 1024;
  constexpr size_t kLongestValue = 8192;
  require_argument(!key.empty() && key.size() <= kLongestKey, "Config key is empty or longer than maximum length {}",
                   kLongestKey);
  require_argument(value.size() <= kLongestValue, "Config value is longer than maximum length: {}", kLongestValue);
  entries[key] = value;
}

std::string Config::at(const std::string& key) const {
  const char* value = value_for(entries, key);
  return value == nullptr ? "" : value;
}

void add_option_slots(Table& api) {
  api.add_lifetime<SessionOptions>("CreateSessionOptions", "ReleaseSessionOptions");
  api.add("CloneSessionOptions", [](const SessionOptions& options) { return new SessionOptions(options); });
  add_model_slots(api);
  add_resource_slots(api);
  add_reporting_slots(api);
  add_run_option_slots(api);
}

}  // namespace ortolan::ort

void OrtRunOptions::add_config(const std::string& key, const std::string& value) {
  const auto positive = [&]<class Number>(Number number, const char* unit) {
    const char* end = value.data() + value.size();
    const bool is_number = std::from_chars(value.data(), end, number).ptr == end;
    ortolan::ort::require_argument(is_number && number > 0, "{} is '{}', but must be a positive number of {}", key,
                                   value, unit);
    return number;
  };
  if (key == "ortolan.timeout") timeout = std::chrono::duration<double>(positive(0.0, "seconds"));
  if (key == "ortolan.memory_limit") memory_limit = positive(size_t{0}, "bytes");
  config.add(key, value);
}
