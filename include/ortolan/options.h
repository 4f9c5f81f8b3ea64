#pragma once

#include <ortolan/custom_operator.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ortolan {

/// What the operands of large float32 products are rounded to. Their sums, and all other arithmetic, stay float32.
enum class Precision {
  Float32,
  BFloat16,  ///< Quicker on processors that have it; the others keep to float32.
};

/// From "float32" or "bfloat16".
ORTOLAN_API Precision precision_named(std::string_view name);

/// How a model is loaded.
struct Options {
  /// The most threads that one run uses, counting the caller. 0 means all that the process may use.
  int threads = 0;

  /// With false, every node runs as written: nothing is folded or fused.
  bool rewrite = true;

  /// If not given, what the environment variable ORTOLAN_PRECISION names, or else float32. It needs `rewrite`.
  std::optional<Precision> precision;

  /// Fixes the free axes that have these names, or these denotations.
  std::map<std::string, int64_t> sizes;
  std::map<std::string, int64_t> sizes_by_denotation;

  /// Replaces the model's weights of these names. Those that need no repacking are read in place from then on.
  std::map<std::string, Tensor> weights;

  /// Where the files of external data are, if not beside the model.
  std::filesystem::path data_folder;

  /// Promises that the memory given to Model::from_bytes() outlives the model, which can then read it again.
  bool bytes_outlive_model = false;

  /// By "domain.Name".
  std::map<std::string, CustomOperator> operators;

  /// For the random operators that have no seed of their own.
  std::optional<int64_t> seed;

  /// Supplies the memory that runs plan for: their working memory and their outputs. Returns null if there is none.
  std::function<std::shared_ptr<void>(size_t bytes)> allocator;

  /// Where the model runs. Nodes that a GPU cannot run stay on the CPU.
  Device device;

  /// Lets a GPU round the operands of float32 products to TF32.
  bool allows_tf32 = false;

  /// The CUDA stream whose work a run waits for before it touches the caller's tensors on the device. Null is the
  /// default one.
  void* stream = nullptr;
};

/// What one step of a run did. A step stands for one node of the model, or for several that were fused.
struct StepProfile {
  std::string node;
  std::string operators;  ///< Such as "Conv+Add+Relu".
  std::string method;     ///< Such as "winograd"; may be empty.
  std::string output;     ///< Type and shape.
  double start = 0;       ///< In seconds since the run began.
  double seconds = 0;
  double flops = 0;  ///< Of matrix arithmetic done directly, so a method that does less may exceed the peak.
};

/// A run that is ended early throws an error of kind Stopped.
struct RunOptions {
  /// The run ends once any thread sets this.
  const std::atomic<bool>* stop = nullptr;

  /// Each step is timed and added to this.
  std::vector<StepProfile>* profile = nullptr;

  /// The run ends once it has taken this long.
  std::optional<std::chrono::duration<double>> timeout;

  /// Is asked about every 50 ms of a long run, on the caller's thread, whether that should end.
  std::function<bool()> should_stop;

  /// The most bytes that the run may hold beyond what the model held before it.
  std::optional<size_t> memory_limit;

  /// Gets what the user should know about the inputs. A model gives each warning once.
  std::vector<std::string>* warnings = nullptr;

  /// Outputs of numbers that get new memory get it on the model's device.
  bool keeps_outputs_on_device = false;
};

}  // namespace ortolan
