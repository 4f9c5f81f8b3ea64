#pragma once

#include <ortolan/export.h>
#include <ortolan/tensor.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ortolan {

/// One axis of a model's input or output: a fixed size, or a free axis that may have a name.
struct Dimension {
  std::optional<int64_t> size;
  std::string name;

  friend bool operator==(const Dimension&, const Dimension&) = default;
};

/// An input or output as the model declares it.
struct ORTOLAN_API Port {
  std::string name;
  DataType type = DataType::Undefined;
  std::optional<std::vector<Dimension>> dimensions;  ///< Absent if even the rank is free.

  std::vector<Port> parts;   ///< What a sequence holds; or a map's keys, and then its values.
  bool is_optional = false;  ///< It may be an empty Tensor(), or be left out of the inputs.

  /// The shape with the free axes filled in by name. Throws if an axis is left without a size.
  Shape shape(const std::map<std::string, int64_t>& free_sizes = {}) const;
};

/// Such as "float32[batch, 3, ?, ?]".
ORTOLAN_API std::string to_string(const Port& port);

struct Metadata {
  std::string producer;
  std::string producer_version;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  int64_t model_version = 0;
  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;  ///< By domain; the default domain is "".
  std::map<std::string, std::string> custom;
  std::map<std::string, int64_t> operator_counts;  ///< Of the graph as written.
  int64_t weight_bytes = 0;
  std::vector<std::string> warnings;  ///< What did not stop the load, but the user should know.
};

struct Options {
  /// The most threads that one run uses, counting the caller. 0 means all that the process may use.
  int threads = 0;

  /// With false, every node runs as written: nothing is folded or fused.
  bool rewrite = true;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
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

/// What one step of a run did. A step stands for one node of the model, or for several that were fused.
struct StepProfile {
  std::string node;
  std::string operators;  ///< Such as "Conv+Add+Relu".
  std::string method;     ///< Such as "winograd"; may be empty.
  std::string output;     ///< Type and shape.
  double seconds = 0;
  double flops = 0;  ///< Of matrix arithmetic done directly, so a method that does less may exceed the peak.
};

/// A loaded model. It never changes, so any number of threads may run it at once; copies share everything.
class ORTOLAN_API Model {
 public:
  explicit Model(const std::filesystem::path& file, const Options& options = {});

  /// Loads from memory, which is not needed afterwards. External data, if any, is read from `data_folder`.
  static Model from_bytes(std::span<const std::byte> bytes, const Options& options = {},
                          const std::filesystem::path& data_folder = {});

  // These live as long as the model, so they do not compile on a temporary one.
  const std::vector<Port>& inputs() const&;
  const std::vector<Port>& outputs() const&;
  const Metadata& metadata() const&;
  void inputs() const&& = delete;
  void outputs() const&& = delete;
  void metadata() const&& = delete;

  /// The most threads that one run uses.
  int threads() const;

  /// Inputs are read in place and never written. Returns the outputs named in `wanted`, or all of them.
  Outputs run(const std::vector<NamedTensor>& inputs, const std::vector<std::string>& wanted = {}) const;

  /// Runs once, timing each step.
  std::vector<StepProfile> profile(const std::vector<NamedTensor>& inputs) const;

 private:
  class Engine;

  explicit Model(std::shared_ptr<const Engine> engine) : engine_(std::move(engine)) {}

  std::shared_ptr<const Engine> engine_;
};

ORTOLAN_API std::string_view version();

/// The instruction set of the kernels in use, such as "avx2". The environment variable ORTOLAN_ISA caps it.
ORTOLAN_API std::string_view instruction_set();

}  // namespace ortolan
