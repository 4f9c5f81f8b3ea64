#pragma once

#include "onnx/model_reader.h"
#include "runtime/ports.h"
#include "runtime/runner.h"

namespace ortolan {

/// What is behind a Model. It would otherwise be exported with that.
class __attribute__((visibility("hidden"))) Model::Engine {
 public:
  static std::shared_ptr<const Engine> load(onnx::Source source, const Options& options,
                                            const onnx::ExtraPorts& extra = {});

  Engine(onnx::StoredModel stored, const Options& options);

  Threads threads() const { return threads_; }
  const std::vector<Port>& inputs() const { return inputs_.all(); }
  const std::vector<Port>& optional_inputs() const { return optional_inputs_.all(); }
  const std::vector<Port>& outputs() const { return outputs_.all(); }
  const Metadata& metadata() const { return metadata_; }
  const Plan& plan() const { return runner_.plan(); }

  void run(const std::vector<NamedTensor>& inputs, std::span<NamedTensor> outputs, const RunOptions& options) const;

 private:
  /// The model is compiled with its optional inputs as constants and its inner values fused away, and again for each
  /// set of them that a caller feeds or fetches.
  struct Variants {
    onnx::Source::Reopener reopen;  // Null for memory that is gone.
    Options options;
    LeafMutex mutex;
    std::vector<std::pair<onnx::ExtraPorts, std::shared_ptr<const Engine>>> engines;
  };

  onnx::ExtraPorts extra_ports(const std::vector<NamedTensor>& inputs, std::span<const NamedTensor> outputs) const;
  std::shared_ptr<const Engine> variant_with(const onnx::ExtraPorts& extra) const;
  void run_as_compiled(const std::vector<NamedTensor>& inputs, std::span<NamedTensor> outputs,
                       const RunOptions& options) const;

  Threads threads_;
  Runner runner_;
  Ports inputs_;
  Ports optional_inputs_;
  Ports outputs_;
  NamedAxes named_axes_;
  Metadata metadata_;
  std::unordered_set<std::string> value_names_;
  mutable Variants variants_;
};

}  // namespace ortolan
