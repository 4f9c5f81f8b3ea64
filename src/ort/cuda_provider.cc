#include "ort/cuda_provider.h"

#include <ortolan/device.h>

#include <bit>
#include <charconv>

#include "ort/allocators.h"
#include "ort/table.h"

/// The first form of the options, as far as we read it.
struct OrtCUDAProviderOptions {
  int device_id;
  int convolution_search;
  size_t memory_limit;
  int arena_strategy;
  int copies_in_default_stream;
  int has_stream;
  void* stream;
};

namespace ortolan::ort {
namespace {

constexpr const char* kStreamKey = "user_compute_stream";

uintptr_t number_at(const Config& settings, const std::string& key, uintptr_t otherwise) {
  const std::string digits = settings.at(key);
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, otherwise);
  require_argument(digits.empty() || (error == std::errc() && end == last),
                   "Failed to parse provider option \"{}\": '{}' is not a number", key, digits);
  return otherwise;
}

void set_stream(Config& settings, const void* stream) {
  settings.entries[kStreamKey] = std::to_string(std::bit_cast<uintptr_t>(stream));
}

void require_stream_key(const std::string& key) {
  require_argument(key == kStreamKey, "Unsupported key for the CUDA provider: {}", key);
}

void add_cuda_option_slots(Table& api) {
  api.add("CreateCUDAProviderOptions", [] { return new OrtCUDAProviderOptionsV2; });
  api.add_release<OrtCUDAProviderOptionsV2>("ReleaseCUDAProviderOptions");
  api.add("UpdateCUDAProviderOptions",
          [](OrtCUDAProviderOptionsV2& options, const char* const* keys, const char* const* values, size_t count) {
            for (size_t index = 0; index < count; ++index)
              options.config.entries[&present(array_of(keys, count)[index])] = &present(array_of(values, count)[index]);
          });
  api.add("UpdateCUDAProviderOptionsWithValue",
          [](OrtCUDAProviderOptionsV2& options, const std::string& key, void* value) {
            require_stream_key(key);
            set_stream(options.config, value);
          });
  api.add("GetCUDAProviderOptionsByName", [](const OrtCUDAProviderOptionsV2& options, const std::string& key) {
    require_stream_key(key);
    return std::bit_cast<void*>(number_at(options.config, key, 0));
  });
  api.add("GetCUDAProviderOptionsAsString", [](const OrtCUDAProviderOptionsV2& options, OrtAllocator& allocator) {
    const auto setting = [](const auto& entry) { return text("{}={}", entry.first, entry.second); };
    return copy_for_caller(allocator, join(options.config.entries, ";", setting));
  });
}

}  // namespace

void append_cuda(OrtSessionOptions& options, const Config& settings) {
  const Device device{Device::Kind::Cuda, static_cast<int>(number_at(settings, "device_id", 0))};
  const bool allows_tf32 = number_at(settings, "use_tf32", 1) != 0;
  void* stream = std::bit_cast<void*>(number_at(settings, kStreamKey, 0));
  require_device(device);
  options.engine.device = device;
  options.engine.allows_tf32 = allows_tf32;
  options.engine.stream = stream;
}

void add_cuda_slots(Table& api) {
  add_cuda_option_slots(api);
  api.add("SessionOptionsAppendExecutionProvider_CUDA_V2",
          [](OrtSessionOptions& options, const OrtCUDAProviderOptionsV2* cuda) {
            append_cuda(options, present(cuda).config);
          });
  api.add("SessionOptionsAppendExecutionProvider_CUDA",
          [](OrtSessionOptions& options, const OrtCUDAProviderOptions* cuda) {
            Config settings{{{"device_id", std::to_string(present(cuda).device_id)}}};
            if (cuda->has_stream != 0) set_stream(settings, cuda->stream);
            append_cuda(options, settings);
          });
}

}  // namespace ortolan::ort
