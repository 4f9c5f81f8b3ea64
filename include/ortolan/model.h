#pragma once

#include <ortolan/export.h>
#include <ortolan/options.h>
#include <ortolan/port.h>
#include <ortolan/tensor.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ortolan {

struct Metadata {
  std::string producer;
  std::string producer_version;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  std::optional<int64_t> model_version;
  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;  ///< By domain; the default domain is "".
  std::map<std::string, std::string> custom;
  std::map<std::string, int64_t> operator_counts;  ///< Of the graph as written.
  int64_t weight_bytes = 0;
  std::set<std::string> data_files;   ///< Of external data, as the model names them.
  std::vector<std::string> warnings;  ///< What did not stop the load, but the user should know.
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// A node after rewriting, which may stand for several of the model's, or for a part of one.
struct PlannedNode {
  std::string name;
  std::string operators;            ///< Such as "Conv+Add+Relu".
  std::vector<std::string> inputs;  ///< The model's inputs that it reads.
  std::vector<size_t> sources;      ///< The earlier nodes that it reads.
  std::vector<Port> outputs;
  Device device;
};

/// The results of a run, in the model's order or the order asked for. They share memory with nothing.
class ORTOLAN_API Outputs {
 public:
  explicit Outputs(std::vector<NamedTensor> items) : items_(std::move(items)) {}

  size_t size() const { return items_.size(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

  const Tensor& operator[](size_t index) const&;
  const Tensor& operator[](std::string_view name) const&;

  // A temporary hands out a Tensor of its own, so that a reference cannot dangle.
  Tensor operator[](size_t index) const&& { return (*this)[index]; }
  Tensor operator[](std::string_view name) const&& { return (*this)[name]; }

 private:
  std::vector<NamedTensor> items_;
};

/// A loaded model. It never changes, so any number of threads may run it at once; copies share everything.
class ORTOLAN_API Model {
 public:
  explicit Model(const std::filesystem::path& file, const Options& options = {});

  /// Loads from memory, which is not needed afterwards.
  static Model from_bytes(std::span<const std::byte> bytes, const Options& options = {});

  // These live as long as the model, so they do not compile on a temporary one.
  const std::vector<Port>& inputs() const&;
  const std::vector<Port>& optional_inputs() const&;  ///< Weights that a run may be given in place of the model's.
  const std::vector<Port>& outputs() const&;
  const Metadata& metadata() const&;
  void inputs() const&& = delete;
  void optional_inputs() const&& = delete;
  void outputs() const&& = delete;
  void metadata() const&& = delete;

  /// The most threads that one run uses.
  int threads() const;
  Precision precision() const;

  /// The nodes that a run goes through, in order.
  std::vector<PlannedNode> plan() const;

  /// For each input and each of its axes, the least number whose multiples the graph's shapes all fit, such as 32 for a
  /// picture that is halved five times and then doubled again. It is 1 where no such need can be derived.
  std::vector<Shape> size_multiples() const;

  /// Inputs are read in place and never written. Returns the outputs named in `wanted`, or all of them.
  Outputs run(const std::vector<NamedTensor>& inputs, const std::vector<std::string>& wanted = {},
              const RunOptions& options = {}) const;

  /// Writes each result into the memory of the tensor of its name in `outputs`, which may be an input's too. An empty
  /// tensor there is given new memory.
  void run_into(const std::vector<NamedTensor>& inputs, std::span<NamedTensor> outputs,
                const RunOptions& options = {}) const;

 private:
  class Engine;

  explicit Model(std::shared_ptr<const Engine> engine) : engine_(std::move(engine)) {}

  std::shared_ptr<const Engine> engine_;
};

ORTOLAN_API std::string_view version();

/// The instruction set of the kernels in use, such as "avx2". The environment variable ORTOLAN_ISA caps it.
ORTOLAN_API std::string_view instruction_set();

}  // namespace ortolan
