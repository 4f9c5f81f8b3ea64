#pragma once

#include <ortolan/ortolan.h>

#include <map>
#include <string>
#include <vector>

namespace ortolan::cli {

/// A pixel from 0 to 1 becomes (pixel - mean) / deviation. Each has one value, or one for each channel.
struct Normalization {
  std::vector<float> mean{0};
  std::vector<float> deviation{1};

  friend bool operator==(const Normalization&, const Normalization&) = default;
};

/// The command line.
struct Request {
  std::string model;
  Options options;
  RunOptions limits;
  std::vector<std::string> inputs;  // Each is FILE or NAME=FILE.
  Normalization normalization;
  std::string output_folder;
  std::map<std::string, int64_t> free_sizes;
  double seconds = 2;
};

/// Loads the model, and prints its warnings.
Model load(const Request& request);

/// Runs it within the limits, and prints its warnings.
Outputs run_once(const Request& request, const Model& model, const std::vector<NamedTensor>& inputs);

void inspect(const Request& request);
void run(const Request& request);
void bench(const Request& request);

/// Becomes `command`, with Ortolan in ONNX Runtime's place. With `reports`, each session says so on its first run.
[[noreturn]] void exec(std::vector<std::string> command, bool reports);

}  // namespace ortolan::cli
