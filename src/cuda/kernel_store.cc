#include "cuda/kernel_store.h"

#include <array>
#include <atomic>
#include <future>

#include "base/fail.h"
#include "base/processor.h"
#include "cuda/gpu.h"

namespace ortolan::cuda {
namespace {

// The build makes these of the files in device/.
constexpr std::array kHeaderNames{
#include "header_names.inc"
};
constexpr std::array kHeaderTexts{
#include "header_texts.inc"
};

struct Compilation {
  bool succeeded = false;
  std::string code_or_log;
};

Compilation compile(const std::string& source, int architecture) {
  nvrtcProgram handle = nullptr;
  compiler().create(&handle, source.c_str(), "kernel.cu", kHeaderNames.size(), kHeaderTexts.data(),
                    kHeaderNames.data());
  const Owned<nvrtcProgram> program(handle, [](nvrtcProgram doomed) { compiler().destroy.unchecked(&doomed); });

  const std::string target = text("--gpu-architecture=sm_{}", architecture);
  std::vector options{target.c_str(), "--std=c++17", "--device-as-default-execution-space"};
  if (CUDA_VERSION >= 13000) options.push_back("--minimal");
  const bool succeeds =
      compiler().compile.unchecked(handle, static_cast<int>(options.size()), options.data()) == NVRTC_SUCCESS;
  size_t size = 0;
  (succeeds ? compiler().code_size : compiler().log_size)(handle, &size);
  std::string result(size, '\0');
  (succeeds ? compiler().code : compiler().log)(handle, result.data());
  return {succeeds, std::move(result)};
}

}  // namespace

const KernelStore::Kernel& KernelStore::order(const KernelSource& source) {
  std::string whole =
      text(R"(#include <{}>
{}
extern "C" __global__ void __launch_bounds__({}, 2) {}(const __grid_constant__ {} arguments) {{
{}
}}
)",
           source.header, source.definitions, source.threads, source.name, source.arguments, source.body);
  const std::scoped_lock lock(mutex_);
  orders_.reserve(orders_.size() + 1);
  const auto [entry, is_new] = kernels_.try_emplace(std::move(whole), Kernel{source.name, source.threads});
  if (is_new) orders_.push_back(&*entry);
  return entry->second;
}

CUfunction KernelStore::function_of(const Kernel& kernel) {
  const std::scoped_lock lock(mutex_);
  if (!orders_.empty()) compile_orders();
  if (kernel.function == nullptr) {
    fail(ErrorKind::Unsupported, "NVRTC cannot compile a kernel for this GPU (sm_{}): {}", gpu_.architecture(),
         kernel.failure.c_str());
  }
  return kernel.function;
}

void KernelStore::compile_orders() {
  std::vector<Compilation> results(orders_.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < orders_.size(); index = next++)
      results[index] = compile(orders_[index]->first, gpu_.architecture());
  };
  std::vector<std::future<void>> helpers;
  while (std::ssize(helpers) + 1 < std::min<int64_t>(std::ssize(orders_), usable_cores()))
    helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();

  for (; !orders_.empty(); orders_.pop_back()) {
    Kernel& kernel = orders_.back()->second;
    const Compilation& result = results[orders_.size() - 1];
    if (!result.succeeded) {
      kernel.failure = result.code_or_log;
      continue;
    }
    CUmodule module = nullptr;
    driver().load_module(&module, result.code_or_log.data());
    driver().get_function(&kernel.function, module, std::string(kernel.name).c_str());
    driver().set_function(kernel.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, gpu_.most_shared_bytes());
  }
}

}  // namespace ortolan::cuda
