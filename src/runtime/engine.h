#pragma once

#include "onnx/model_reader.h"
#include "runtime/ports.h"
#include "runtime/runner.h"

namespace ortolan {

/// What is behind a Model.
class Model::Engine {
 public:
  /// The optional inputs that are named in `fed` become ordinary ones.
  static std::shared_ptr<const Engine> load(const onnx::Source& source, const Options& options,
                                            const std::set<std::string>& fed = {});

  Engine(onnx::StoredModel stored, const Options& options);

  Threads threads() const { return threads_; }
  const std::vector<Port>& inputs() const { return inputs_.all(); }
  const std::vector<Port>& optional_inputs() const { return optional_inputs_.all(); }
  const std::vector<Port>& outputs() const { return outputs_.all(); }
  const Metadata& metadata() const { return metadata_; }

  void run(const std::vector<NamedTensor>& inputs, std::span<NamedTensor> outputs, const RunOptions& options) const;

 private:
  /// The model is compiled with its optional inputs as constants, and again for each set of them that a caller feeds.
  struct Variants {
    Variants(onnx::Source source, Options options) : source(std::move(source)), options(std::move(options)) {}

    onnx::Source source;
    Options options;
    std::mutex mutex;
    std::map<std::set<std::string>, std::shared_ptr<const Engine>> engines;
  };

  /// Null unless `inputs` has optional ones.
  std::shared_ptr<const Engine> variant_for(const std::vector<NamedTensor>& inputs) const;

  Threads threads_;
  Runner runner_;
  Ports inputs_;
  Ports optional_inputs_;
  Ports outputs_;
  Metadata metadata_;
  std::unique_ptr<Variants> variants_;
};

}  // namespace ortolan
