// A model under ONNX Runtime's options. Both its C interface and its Python one are built on this.
#pragma once

#include <ortolan/model.h>

#include <variant>

#include "ort/options.h"
#include "ort/trace.h"

namespace ortolan::ort {

class Session {
 public:
  using Source = std::variant<std::filesystem::path, std::span<const std::byte>>;

  /// Like run(), it throws a Failure.
  Session(const Source& source, const OrtSessionOptions& options, const Environment& environment);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  const Model& model() const { return model_; }
  const OrtLogger& logger() const { return logger_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// The count that the program asked for, which is 0 if it did not.
  int requested_threads() const { return threading_.threads; }

  /// The environment's, if the session uses that.
  const AllocatorPtr& shared_allocator() const { return shared_allocator_; }

  /// Null unless it is being profiled.
  Trace* trace() const { return trace_.get(); }

  /// As Model::run_into(), with what `options` asks for added to `own`. Warnings are logged, unless `own` takes them.
  void run(const std::vector<NamedTensor>& inputs, std::span<NamedTensor> outputs, const OrtRunOptions* options,
           RunOptions own = {}) const;

 private:
  Model load(const Source& source, const OrtSessionOptions& options) const;
  void save_model(const Source& source, const OrtSessionOptions& options);
  void report_run(const OrtRunOptions* options) const;

  std::string name_;
  OrtLogger logger_;
  OrtThreadingOptions threading_;
  AllocatorPtr shared_allocator_;
  std::unique_ptr<Trace> trace_;
  Model model_;
  std::vector<std::string> warnings_;
  mutable std::atomic<bool> owes_report_;
};

}  // namespace ortolan::ort
