#include "ort/session.h"

#include <ortolan/device.h>

#include <cstdio>
#include <cstdlib>

#include "base/file.h"
#include "base/processor.h"
#include "ort/phrases.h"

namespace ortolan::ort {
namespace {

namespace fs = std::filesystem;

fs::path path_of(const Session::Source& source) {
  return std::holds_alternative<fs::path>(source) ? std::get<fs::path>(source) : fs::path();
}

OrtLogger logger_for(const OrtSessionOptions& options, OrtLogger logger) {
  if (options.log_level >= 0) logger.level = static_cast<OrtLoggingLevel>(options.log_level);
  if (!options.log_id.empty()) logger.id = options.log_id;
  if (options.log_function != nullptr) {
    logger.function = options.log_function;
    logger.user_data = options.log_user_data;
  }
  return logger;
}

OrtThreadingOptions threading_for(const OrtSessionOptions& options, const Environment& environment) {
  OrtThreadingOptions threading{
      options.engine.threads, false,
      options.shapes_threads || !options.config.at("session.intra_op_thread_affinities").empty()};
  if (options.uses_global_threads) {
    if (!environment.global_threads) {
      fail_with(OrtErrorCode::Fail,
                "When the session is not configured to use per session threadpools, the env must be created with the "
                "CreateEnvWithGlobalThreadPools API.");
    }
    threading = *environment.global_threads;
  }
  threading.denormals_as_zero |= options.config.is_on("session.set_denormal_as_zero");
  return threading;
}

void refuse_what_cannot_be_honoured(const OrtSessionOptions& options) {
  const Config& config = options.config;
  if (config.is_on("session.disable_cpu_ep_fallback")) {
    fail_with(OrtErrorCode::Fail,
              "This session contains graph nodes that are assigned to the default CPU EP, but fallback to CPU EP has "
              "been explicitly disabled by the user.");
  }
  if (config.is_on("ep.context_enable"))
    fail(ErrorKind::Unsupported, "ep.context_enable is set, but Ortolan has no compiled models to save");
  const bool saves_ort_format =
      config.at("session.save_model_format") == "ORT" || options.optimized_model_path.ends_with(".ort");
  if (saves_ort_format || config.at("session.load_model_format") == "ORT")
    fail(ErrorKind::Unsupported, "Ortolan does not read or write the .ort format; use the .onnx file");
}

/// Workers take the mode over from the caller.
class DenormalsAsZero {
 public:
  DenormalsAsZero() { set_floating_point_mode(callers_mode_ | denormals_as_zero()); }
  ~DenormalsAsZero() { set_floating_point_mode(callers_mode_); }
  DenormalsAsZero(const DenormalsAsZero&) = delete;
  DenormalsAsZero& operator=(const DenormalsAsZero&) = delete;

 private:
  uint64_t callers_mode_ = floating_point_mode();
};

bool is_asked_to_report() {
  const char* setting = std::getenv("ORTOLAN_REPORT");
  return setting != nullptr && std::string_view(setting) == "1";
}

}  // namespace

Session::Session(const Source& source, const OrtSessionOptions& options, const Environment& environment)
    : name_(path_of(source).empty() ? "a model from memory" : text("'{}'", path_of(source).string())),
      logger_(logger_for(options, environment.logger)),
      threading_(threading_for(options, environment)),
      shared_allocator_(options.config.is_on("session.use_env_allocators") ? environment.shared_allocator : nullptr),
      trace_(options.profile_prefix ? std::make_unique<Trace>(*options.profile_prefix) : nullptr),
      model_(load(source, options)),
      warnings_(model_.metadata().warnings),
      owes_report_(is_asked_to_report()) {
  if (*options.load_is_canceled)
    fail_with(OrtErrorCode::LoadCanceled, "Session initialization canceled due to user request.");
  if (threading_.shapes_threads)
    warnings_.emplace_back(
        "Ortolan's workers serve the whole process, so they are not started or pinned as this session asks");
  if (!options.optimized_model_path.empty()) save_model(source, options);
  logger_.log(OrtLoggingLevel::Info, text("Ortolan {} loaded {}", version(), name_));
}

Session::~Session() {
  try {
    if (trace_) trace_->end();
  } catch (const std::exception& error) {
    logger_.log(OrtLoggingLevel::Error, error.what());
  }
}

Model Session::load(const Source& source, const OrtSessionOptions& options) const {
  refuse_what_cannot_be_honoured(options);
  Options engine = options.engine;
  engine.threads = threading_.threads;
  engine.rewrite &= !options.config.is_on("session.disable_quant_qdq");
  if (const std::string precision = options.config.at("ortolan.precision"); !precision.empty())
    engine.precision = precision_named(precision);
  if (const std::string device = options.config.at("ortolan.device"); !device.empty())
    engine.device = device_named(device);
  engine.data_folder = options.config.at("session.model_external_initializers_file_folder_path");
  engine.operators = custom_operators(options, logger_, engine.threads);
  if (shared_allocator_)
    engine.allocator = [shared = shared_allocator_](size_t bytes) { return try_to_allocate(*shared, bytes); };

  const auto start = Trace::Clock::now();
  try {
    const auto* bytes = std::get_if<std::span<const std::byte>>(&source);
    Model model = bytes != nullptr ? Model::from_bytes(*bytes, engine) : Model(path_of(source), engine);
    if (trace_) trace_->add("session_initialization", start);
    return model;
  } catch (const Error& error) {
    throw failure_to_load(error, path_of(source));
  }
}

/// Our rewrites have no spelling in ONNX and take no time worth saving, so the model itself is its optimised form.
void Session::save_model(const Source& source, const OrtSessionOptions& options) {
  const fs::path from = path_of(source);
  const fs::path to = options.optimized_model_path;
  const auto folder_of = [](const fs::path& file) { return fs::weakly_canonical(fs::absolute(file).parent_path()); };
  const bool loses_data = !model_.metadata().data_files.empty() && (from.empty() || folder_of(from) != folder_of(to));
  if (loses_data || !options.engine.weights.empty()) {
    fail(ErrorKind::Unsupported,
         "Ortolan saves a plain copy as the optimised model, and '{}' would lack weights: those that were added, or "
         "that are in files of another folder",
         to.string());
  }
  if (from.empty()) {
    write_whole_file(to, std::get<std::span<const std::byte>>(source));
  } else {
    const File file(from);
    std::vector<std::byte> bytes(file.size());
    file.read(0, bytes);
    write_whole_file(to, bytes);
  }
  warnings_.push_back(text("'{}' is a plain copy of the model, since Ortolan optimises only in memory", to.string()));
}

void Session::run(const std::vector<NamedTensor>& inputs, std::span<NamedTensor> outputs, const OrtRunOptions* options,
                  RunOptions own) const {
  std::optional<Trace> own_trace;
  if (options != nullptr && options->profile_prefix) own_trace.emplace(*options->profile_prefix);
  Trace* const trace = own_trace ? &*own_trace : trace_.get();
  const bool is_traced = trace != nullptr && !trace->has_ended();
  const auto start = is_traced ? Trace::Clock::now() : Trace::Clock::time_point();
  std::vector<StepProfile> steps;
  std::vector<std::string> warnings;
  if (is_traced) own.profile = &steps;
  if (own.warnings == nullptr) own.warnings = &warnings;
  if (options != nullptr) {
    own.stop = options->terminate.get();
    own.timeout = options->timeout;
    own.memory_limit = options->memory_limit;
  }
  try {
    std::optional<DenormalsAsZero> flushing;
    if (threading_.denormals_as_zero) flushing.emplace();
    model_.run_into(inputs, outputs, own);
  } catch (const Error& error) {
    throw failure_to_run(error, model_, inputs, outputs);
  }
  for (const std::string& warning : warnings) logger_.log(OrtLoggingLevel::Warning, warning);
  if (is_traced) trace->add("model_run", start, steps);
  if (own_trace) own_trace->end();
  report_run(options);
}

void Session::report_run(const OrtRunOptions* options) const {
  const bool has_own_level = options != nullptr && options->log_level >= 0;
  const bool is_verbose = has_own_level ? options->log_level == 0 : logger_.shows(OrtLoggingLevel::Verbose);
  const bool reports = owes_report_.load(std::memory_order_relaxed) && owes_report_.exchange(false);
  if (!is_verbose && !reports) return;

  const std::string line =
      text("Ortolan {} ran {} ({}, threads: {})", version(), name_, instruction_set(), model_.threads());
  if (reports) std::fprintf(stderr, "%s\n", line.c_str());
  if (!is_verbose) return;
  const bool has_tag = options != nullptr && !options->tag.empty();
  const OrtLogger verbose{OrtLoggingLevel::Verbose, has_tag ? options->tag : logger_.id, logger_.function,
                          logger_.user_data};
  verbose.log(OrtLoggingLevel::Verbose, line);
}

}  // namespace ortolan::ort
