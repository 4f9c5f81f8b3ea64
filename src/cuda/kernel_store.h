// Generated kernels, each compiled once in a process.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "cuda/libraries.h"

namespace ortolan::cuda {

class Gpu;

struct KernelSource {
  std::string_view name;    // For profilers.
  std::string_view header;  // In device/.
  std::string arguments;    // The type of its one parameter, which has this name too.
  std::string body;
  int threads;
  std::string definitions = {};
};

class KernelStore {
 public:
  struct Kernel {
    std::string_view name;
    int threads;
    CUfunction function = nullptr;
    std::string failure = {};
  };

  explicit KernelStore(const Gpu& gpu) : gpu_(gpu) {}

  /// It is not compiled yet. The result lasts as long as this does.
  const Kernel& order(const KernelSource& source);

  /// Compiles all that have been ordered, side by side. It needs the context in use.
  CUfunction function_of(const Kernel& kernel);

 private:
  void compile_orders();

  const Gpu& gpu_;
  std::mutex mutex_;
  std::map<std::string, Kernel> kernels_;
  std::vector<std::pair<const std::string, Kernel>*> orders_;
};

}  // namespace ortolan::cuda
