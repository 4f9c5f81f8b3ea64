#include "sessions.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <thread>

#include "arrays.h"
#include "base/process.h"
#include "ort/cuda_provider.h"
#include "ort/session.h"

namespace ortolan::python {
namespace {

namespace nb = nanobind;

/// Lets other Python threads run while it lives.
class WithoutGil {
 public:
  WithoutGil() = default;
  ~WithoutGil() { take_back(); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  /// Runs Python's signal handlers. If one raises an exception, that is left pending and the result is true.
  bool is_interrupted() {
    if (thread_id() != process_id()) return false;  // Only the main thread has signals.
    take_back();
    const bool has_raised = PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
    state_ = PyEval_SaveThread();
    return has_raised;
  }

 private:
  /// At shutdown, Python ends a daemon thread here by unwinding it, which would abort in a destructor. It waits for the
  /// end of the process instead.
  void take_back() noexcept {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  PyThreadState* state_ = PyEval_SaveThread();
};

struct Settings : OrtSessionOptions {
  Settings() { engine.bytes_outlive_model = true; }

  Feeds weight_arrays;
};

/// Custom operators may be written in Python, so none of this may hold the GIL while the engine works.
struct LoadedSession {
  LoadedSession(const ort::Session::Source& source, const Settings& settings, const ort::Environment& shared)
      : weight_arrays(settings.weight_arrays) {
    const ort::Environment environment{shared.logger, shared.global_threads,
                                       shared.shared_allocator};  // Others may change it.
    const WithoutGil unlocked;
    session.emplace(source, settings, environment);
  }

  const Model& model() const { return session->model(); }

  Feeds weight_arrays;
  nb::object model_bytes;
  std::optional<ort::Session> session;
};

/// `guess` is where it would be if the caller kept the model's order.
const Port* input_named(const Model& model, const std::string& name, size_t guess) {
  if (guess < model.inputs().size() && model.inputs()[guess].name == name) return &model.inputs()[guess];
  for (const std::vector<Port>* ports : {&model.inputs(), &model.optional_inputs()}) {
    const auto found = std::ranges::find(*ports, name, &Port::name);
    if (found != ports->end()) return &*found;
  }
  return nullptr;
}

/// `buffers` is empty, or has an array or None for each name. Where it has an array, the result is None.
nb::list run(const LoadedSession& loaded, const std::vector<std::string>& names, const nb::dict& feeds,
             const OrtRunOptions* options, const nb::tuple& buffers, bool keeps_outputs_on_device) {
  const Model& model = loaded.model();
  std::vector<NamedTensor> inputs;
  Feeds converter;
  inputs.reserve(feeds.size());
  for (const auto& [key, feed] : feeds) {
    std::string name = nb::str(key).c_str();
    Tensor tensor = converter.convert(feed, name, input_named(model, name, inputs.size()));
    inputs.push_back({std::move(name), std::move(tensor)});
  }
  std::vector<NamedTensor> outputs(names.empty() ? model.outputs().size() : names.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index].name = names.empty() ? model.outputs()[index].name : names[index];
    if (index < buffers.size()) outputs[index].tensor = as_buffer(buffers[index], outputs[index].name);
  }
  std::vector<std::string> warnings;
  try {
    WithoutGil unlocked;
    loaded.session->run(inputs, outputs, options,
                        {.should_stop = [&] { return unlocked.is_interrupted(); },
                         .warnings = &warnings,
                         .keeps_outputs_on_device = keeps_outputs_on_device});
  } catch (const Error&) {
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    throw;
  }
  if (loaded.session->logger().shows(OrtLoggingLevel::Warning)) {
    for (const std::string& warning : warnings)
      nb::module_::import_("warnings").attr("warn")(decoded(warning), nb::none(), 2);
  }
  nb::list results;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const bool is_in_buffer = index < buffers.size() && !buffers[index].is_none();
    results.append(is_in_buffer ? nb::none() : to_python(outputs[index].tensor));
  }
  return results;
}

template <class Member>
void define_engine_option(nb::class_<Settings>& settings, const char* name, Member Options::* member) {
  settings.def_prop_rw(
      name, [member](const Settings& self) { return self.engine.*member; },
      [member](Settings& self, Member value) { self.engine.*member = std::move(value); }, nb::arg().none());
}

void define_options(nb::module_& module) {
  nb::class_<ort::Environment>(module, "Environment")
      .def(nb::init<>())
      .def("set_global_threads",
           [](ort::Environment& self, int threads) { self.global_threads = {std::max(threads, 0)}; })
      .def("share_allocator", [](ort::Environment& self, size_t limit) {
        self.shared_allocator = ort::make_allocator(ort::cpu_memory(), limit);
      });

  nb::class_<Settings> settings(module, "Settings");
  define_engine_option(settings, "threads", &Options::threads);
  define_engine_option(settings, "rewrite", &Options::rewrite);
  define_engine_option(settings, "sizes", &Options::sizes);
  define_engine_option(settings, "sizes_by_denotation", &Options::sizes_by_denotation);
  define_engine_option(settings, "seed", &Options::seed);
  settings.def(nb::init<>())
      .def_rw("uses_global_threads", &Settings::uses_global_threads)
      .def_rw("profile_prefix", &Settings::profile_prefix)
      .def_rw("optimized_model_path", &Settings::optimized_model_path)
      .def_rw("log_level", &Settings::log_level)
      .def_rw("log_id", &Settings::log_id)
      .def("cancel_load", [](Settings& self) { *self.load_is_canceled = true; })
      .def("add_config",
           [](Settings& self, const std::string& key, const std::string& value) { self.config.add(key, value); })
      .def("append_cuda",
           [](Settings& self, const std::map<std::string, std::string>& entries) {
             ort::append_cuda(self, {{entries.begin(), entries.end()}});
           })
      .def("add_library",
           [](Settings& self, const std::filesystem::path& path) { ort::add_operator_library(self, path); })
      .def("add_weight", [](Settings& self, const std::string& name, nb::handle array) {
        self.engine.weights[name] = self.weight_arrays.convert(array, name, nullptr);
      });

  nb::class_<OrtRunOptions>(module, "RunOptions")
      .def(nb::init<>())
      .def_prop_rw(
          "terminate", [](const OrtRunOptions& self) { return self.terminate->load(); },
          [](OrtRunOptions& self, bool value) { *self.terminate = value; })
      .def("_add_config", &OrtRunOptions::add_config)
      .def_rw("log_severity_level", &OrtRunOptions::log_level)
      .def_rw("log_verbosity_level", &OrtRunOptions::log_verbosity)
      .def_rw("logid", &OrtRunOptions::tag);
}

}  // namespace

void define_sessions(nb::module_& module) {
  define_options(module);
  const auto from_bytes = [](LoadedSession* self, const nb::bytes& bytes, const Settings& settings,
                             const ort::Environment& environment) {
    new (self)
        LoadedSession(std::span(static_cast<const std::byte*>(bytes.data()), bytes.size()), settings, environment);
    self->model_bytes = bytes;
  };
  const auto end_profiling = [](const LoadedSession& self) {
    return self.session->trace() ? self.session->trace()->end() : "";
  };
  const auto start_time = [](const LoadedSession& self) {
    return self.session->trace() ? self.session->trace()->start_time() : 0;
  };
  nb::class_<LoadedSession>(module, "Session")
      .def("__init__", from_bytes)
      .def(nb::init<const std::filesystem::path&, const Settings&, const ort::Environment&>())
      .def_prop_ro("inputs", [](const LoadedSession& self) { return self.model().inputs(); })
      .def_prop_ro("optional_inputs", [](const LoadedSession& self) { return self.model().optional_inputs(); })
      .def_prop_ro("outputs", [](const LoadedSession& self) { return self.model().outputs(); })
      .def_prop_ro("metadata", [](const LoadedSession& self) { return self.model().metadata(); })
      .def_prop_ro("warnings", [](const LoadedSession& self) { return self.session->warnings(); })
      .def_prop_ro("profiling_start_time", start_time)
      .def("end_profiling", end_profiling)
      .def("run", run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace ortolan::python
