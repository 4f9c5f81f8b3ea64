// Creating sessions and running them.
#include "ort/session_slots.h"

#include "ort/table.h"
#include "ort/values.h"

/// Equal weights are shared by all the models of a process, so it has nothing to hold.
struct OrtPrepackedWeightsContainer {};

namespace ortolan::ort {
namespace {

OrtSession* new_session(const OrtEnv& environment, const Session::Source& source, const OrtSessionOptions* options) {
  const OrtSessionOptions defaults;
  auto session =
      std::make_shared<const Session>(source, options != nullptr ? *options : defaults, settings_of(environment));
  for (const std::string& warning : session->warnings()) session->logger().log(OrtLoggingLevel::Warning, warning);
  return new OrtSession(std::move(session));
}

Session::Source bytes_at(const void* data, size_t size) {
  return array_of(static_cast<const std::byte*>(data), size);
}

/// The arguments of one run, of which only the array of results and the tensors' memory are still the caller's.
class Call {
 public:
  Call(const char* const* input_names, const OrtValue* const* inputs, size_t input_count,
       const char* const* output_names, size_t output_count, OrtValue** results)
      : results_(array_of(results, output_count)) {
    require_argument(output_count > 0, "At least one output should be requested.");
    inputs_.reserve(input_count);
    for (size_t index = 0; index < input_count; ++index) {
      const char* name = &present(array_of(input_names, input_count)[index]);
      const OrtValue* input = array_of(inputs, input_count)[index];
      require_argument(input != nullptr, "NULL input supplied for input {}", name);
      inputs_.push_back({name, input->for_engine()});
    }
    outputs_.resize(output_count);
    for (size_t index = 0; index < output_count; ++index) {
      outputs_[index].name = &present(array_of(output_names, output_count)[index]);
      if (results_[index] != nullptr) outputs_[index].tensor = results_[index]->as_destination();
    }
  }

  std::span<OrtValue*> results() const { return results_; }

  void run(const Session& session, const OrtRunOptions* options) {
    session.run(inputs_, outputs_, options);
    for (size_t index = 0; index < results_.size(); ++index) {
      if (results_[index] == nullptr) results_[index] = new OrtValue;
      results_[index]->receive(std::move(outputs_[index].tensor));
    }
  }

 private:
  std::vector<NamedTensor> inputs_;
  std::vector<NamedTensor> outputs_;
  std::span<OrtValue*> results_;
};

using RunCallback = void (*)(void* user_data, OrtValue** results, size_t count, OrtStatus* status);

void run_later(const OrtSession& handle, const OrtRunOptions* given, Call call, RunCallback callback, void* user_data) {
  require_argument(callback != nullptr, "RunAsync needs a callback");
  require_argument(handle.session->requested_threads() != 1,
                   "intra op thread pool must have at least one thread for RunAsync");
  handle.queue->post([session = handle.session, options = given != nullptr ? *given : OrtRunOptions(),
                      call = std::move(call), callback, user_data]() mutable {
    OrtStatus* status = nullptr;
    const std::span results = call.results();
    try {
      Call(std::move(call)).run(*session, &options);
    } catch (...) {
      status = status_of_current_exception();
    }
    // The callback may end the session and free what that uses, so nothing else must still hold it or a tensor.
    session = nullptr;
    callback(user_data, results.data(), status == nullptr ? results.size() : 0, status);
  });
}

void add_lifetime_slots(Table& api) {
  using Container = OrtPrepackedWeightsContainer;
  api.add_lifetime<Container>("CreatePrepackedWeightsContainer", "ReleasePrepackedWeightsContainer");
  api.add("CreateSession", [](const OrtEnv& environment, const std::string& path, const OrtSessionOptions* options) {
    return new_session(environment, path, options);
  });
  api.add("CreateSessionWithPrepackedWeightsContainer",
          [](const OrtEnv& environment, const std::string& path, const OrtSessionOptions* options,
             Container* /*container*/) { return new_session(environment, path, options); });
  api.add("CreateSessionFromArray",
          [](const OrtEnv& environment, const void* data, size_t size, const OrtSessionOptions* options) {
            return new_session(environment, bytes_at(data, size), options);
          });
  api.add("CreateSessionFromArrayWithPrepackedWeightsContainer",
          [](const OrtEnv& environment, const void* data, size_t size, const OrtSessionOptions* options,
             Container* /*container*/) { return new_session(environment, bytes_at(data, size), options); });
  api.add_plain("ReleaseSession", [](OrtSession* handle) {
    if (handle != nullptr) handle->queue->finish();
    delete handle;
  });
}

}  // namespace

void add_session_slots(Table& api) {
  add_lifetime_slots(api);
  api.add("Run", [](OrtSession& handle, const OrtRunOptions* options, const char* const* input_names,
                    const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
                    size_t output_count, OrtValue** results) {
    Call(input_names, inputs, input_count, output_names, output_count, results).run(*handle.session, options);
  });
  api.add("RunAsync", [](OrtSession& handle, const OrtRunOptions* options, const char* const* input_names,
                         const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
                         size_t output_count, OrtValue** results, RunCallback callback, void* user_data) {
    run_later(handle, options, {input_names, inputs, input_count, output_names, output_count, results}, callback,
              user_data);
  });
  api.add("CreateAllocator", [](const OrtSession& handle, const OrtMemoryInfo& where) {
    const AllocatorPtr& shared = handle.session->shared_allocator();
    return new_handle(shared && device_of(where).is_cpu() ? shared : make_allocator(where));
  });
  api.add("SessionEndProfiling", [](OrtSession& handle, OrtAllocator& allocator) {
    Trace* trace = handle.session->trace();
    return copy_for_caller(allocator, trace != nullptr ? trace->end() : "");
  });
  api.add("SessionGetProfilingStartTimeNs", [](const OrtSession& handle) -> uint64_t {
    const Trace* trace = handle.session->trace();
    return trace != nullptr ? trace->start_time() : 0;
  });
  // All of these options are for other providers.
  api.add("SetEpDynamicOptions",
          [](OrtSession& /*handle*/, const char* const* /*keys*/, const char* const* /*values*/, size_t /*count*/) {});
}

}  // namespace ortolan::ort
