#include "ort/environment.h"

#include "base/leaf_mutex.h"
#include "ort/key_values.h"
#include "ort/providers.h"
#include "ort/table.h"

/// There is one at a time. Creating another only counts a reference to it.
struct OrtEnv {
  mutable ortolan::LeafMutex mutex;
  int references = 0;
  ortolan::ort::Environment settings;
};

namespace ortolan::ort {
namespace {

OrtEnv* acquire(OrtLogger logger, const OrtThreadingOptions* threading = nullptr) {
  // Never destroyed: Rust's binding releases it after the destructors of statics have run.
  static auto* const environment = new OrtEnv;
  const std::scoped_lock lock(environment->mutex);
  if (environment->references++ == 0) {
    environment->settings.logger = std::move(logger);
    if (threading != nullptr) environment->settings.global_threads = *threading;
  }
  return environment;
}

void release(OrtEnv& environment) {
  Environment last;  // Its allocator may lock another mutex as it goes, so it goes after this one is given up.
  const std::scoped_lock lock(environment.mutex);
  environment.references = std::max(environment.references - 1, 0);
  if (environment.references == 0) last = std::exchange(environment.settings, {});
}

std::string id_from(const char* id) {
  return id == nullptr ? "" : id;
}

/// A null one unregisters. Returns the one that was there.
AllocatorPtr share_allocator(OrtEnv& environment, AllocatorPtr allocator) {
  const std::scoped_lock lock(environment.mutex);
  return std::exchange(environment.settings.shared_allocator, std::move(allocator));
}

void register_allocator(OrtEnv& environment, AllocatorPtr allocator) {
  const std::scoped_lock lock(environment.mutex);
  require_argument(!environment.settings.shared_allocator,
                   "An allocator for this device has already been registered for sharing.");
  environment.settings.shared_allocator = std::move(allocator);
}

void register_arena(OrtEnv& environment, const OrtMemoryInfo& where, const OrtArenaCfg* config) {
  if (!device_of(where).is_cpu()) return;  // Each session plans its own memory there.
  register_allocator(environment, make_allocator(where, config == nullptr ? 0 : config->limit));
}

void add_creation_slots(Table& api) {
  api.add("CreateEnv", [](OrtLoggingLevel level, const char* id) { return acquire({level, id_from(id)}); });
  api.add("CreateEnvWithCustomLogger",
          [](OrtLoggingFunction function, void* user_data, OrtLoggingLevel level, const char* id) {
            return acquire({level, id_from(id), function, user_data});
          });
  api.add("CreateEnvWithGlobalThreadPools",
          [](OrtLoggingLevel level, const char* id, const OrtThreadingOptions* threading) {
            return acquire({level, id_from(id)}, threading);
          });
  api.add("CreateEnvWithCustomLoggerAndGlobalThreadPools",
          [](OrtLoggingFunction function, void* user_data, OrtLoggingLevel level, const char* id,
             const OrtThreadingOptions* threading) {
            return acquire({level, id_from(id), function, user_data}, threading);
          });
  api.add("CreateEnvWithOptions", [](const OrtEnvCreationOptions& options) {
    return acquire({options.log_level, id_from(options.log_id), options.log_function, options.log_user_data},
                   options.threading);
  });
  api.add_plain("ReleaseEnv", [](OrtEnv& environment) { release(environment); });
}

/// There is one pool in the process anyway, so "global" only means that the thread count comes from here.
void add_threading_slots(Table& api) {
  using Threading = OrtThreadingOptions;
  api.add_lifetime<Threading>("CreateThreadingOptions", "ReleaseThreadingOptions");
  api.add("SetGlobalIntraOpNumThreads", [](Threading& options, int threads) { options.threads = threads; });
  api.add("SetGlobalInterOpNumThreads", [](Threading& /*options*/, int /*threads*/) {});
  api.add("SetGlobalSpinControl", [](Threading& /*options*/, int spins) {
    require_argument(spins == 0 || spins == 1, "Received invalid value for allow_spinning. Valid values are 0 or 1");
  });
  api.add("SetGlobalDenormalAsZero", [](Threading& options) { options.denormals_as_zero = true; });
  api.add("SetGlobalIntraOpThreadAffinity",
          [](Threading& options, const std::string& /*cores*/) { options.shapes_threads = true; });
  api.add("SetGlobalCustomCreateThreadFn",
          [](Threading& options, OrtCreateThread /*create*/) { options.shapes_threads = true; });
  api.add("SetGlobalCustomThreadCreationOptions", [](Threading& /*options*/, void* /*user_data*/) {});
  api.add("SetGlobalCustomJoinThreadFn", [](Threading& /*options*/, OrtJoinThread /*join*/) {});
}

void add_sharing_slots(Table& api) {
  api.add("CreateAndRegisterAllocator", [](OrtEnv& environment, const OrtMemoryInfo& where, const OrtArenaCfg* config) {
    register_arena(environment, where, config);
  });
  api.add("CreateAndRegisterAllocatorV2",
          [](OrtEnv& environment, const std::string& provider, const OrtMemoryInfo& where, const OrtArenaCfg* config,
             const char* const* /*keys*/, const char* const* /*values*/, size_t /*count*/) {
            require_argument(provider == kCpuProvider, "{} is not implemented in CreateAndRegisterAllocatorV2()",
                             provider);
            register_arena(environment, where, config);
          });
  api.add("RegisterAllocator", [](OrtEnv& environment, OrtAllocator& allocator) {
    require_cpu(*allocator.info(&allocator));
    register_allocator(environment, AllocatorPtr(&allocator, [](OrtAllocator* /*callers*/) {}));
  });
  api.add("UnregisterAllocator", [](OrtEnv& environment, const OrtMemoryInfo& where) {
    require_cpu(where);
    require_argument(share_allocator(environment, nullptr) != nullptr,
                     "No allocator for this device has been registered for sharing.");
  });
  api.add("CreateSharedAllocator", [](OrtEnv& environment, const OrtEpDevice& /*cpu*/, OrtDeviceMemoryType /*memory*/,
                                      OrtAllocatorType /*type*/, const OrtKeyValuePairs* options, OrtAllocator** made) {
    const char* limit = options == nullptr ? nullptr : value_for(options->entries, "arena.max_mem");
    const AllocatorPtr allocator = make_allocator(cpu_memory(), limit == nullptr ? 0 : std::stoull(limit));
    share_allocator(environment, allocator);
    if (made != nullptr) *made = allocator.get();
  });
  api.add("GetSharedAllocator", [](OrtEnv& environment, const OrtMemoryInfo& where) -> OrtAllocator* {
    if (where.device_type != OrtMemoryInfoDeviceType::Cpu) return nullptr;
    const AllocatorPtr shared = settings_of(environment).shared_allocator;
    return shared ? shared.get() : &default_allocator();
  });
  api.add("ReleaseSharedAllocator", [](OrtEnv& environment, const OrtEpDevice& /*cpu*/,
                                       OrtDeviceMemoryType /*memory*/) { share_allocator(environment, nullptr); });
}

}  // namespace

Environment settings_of(const OrtEnv& environment) {
  const std::scoped_lock lock(environment.mutex);
  return environment.settings;
}

void add_environment_slots(Table& api) {
  add_creation_slots(api);
  add_threading_slots(api);
  add_sharing_slots(api);
  api.add("UpdateEnvWithCustomLogLevel", [](OrtEnv& environment, OrtLoggingLevel level) {
    const std::scoped_lock lock(environment.mutex);
    environment.settings.logger.level = level;
  });

  // Ortolan has no telemetry.
  api.add("EnableTelemetryEvents", [](const OrtEnv* /*environment*/) {});
  api.add("DisableTelemetryEvents", [](const OrtEnv* /*environment*/) {});
  api.add("SetLanguageProjection", [](const OrtEnv* /*environment*/, OrtLanguageProjection /*language*/) {});
}

}  // namespace ortolan::ort
