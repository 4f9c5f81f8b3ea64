#include "cuda/libraries.h"

#include <dlfcn.h>

#include <filesystem>
#include <vector>

#include "base/fail.h"

namespace ortolan::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int kCudaMajor = CUDA_VERSION / 1000;

/// After the loader's own search: NVIDIA's pip packages beside ours, and then a toolkit.
std::vector<fs::path> other_folders() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(other_folders), &self);
  const fs::path packages = fs::path(self.dli_fname).parent_path() / "../../../nvidia";
  std::vector<fs::path> folders;
  for (const std::string& package : {text("cu{}", kCudaMajor), text("cudnn"), text("cublas"), text("cuda_nvrtc")})
    folders.push_back(packages / package / "lib");
  const char* toolkit = std::getenv("CUDA_HOME");
  folders.push_back(fs::path(toolkit != nullptr ? toolkit : "/usr/local/cuda") / "lib64");
  return folders;
}

/// NVRTC opens its built-ins by their bare name, which the loader then knows only if they are open already.
void open_companions(const fs::path& folder, const std::string& file) {
  const std::string companion = file.substr(0, file.find('.')) + "-builtins.so.";
  std::error_code error;
  for (const fs::path& path : fs::directory_iterator(folder, error)) {
    if (path.filename().string().starts_with(companion)) dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  }
}

[[noreturn]] void fail_in(const char* function, const char* reason, bool is_out_of_memory) {
  if (is_out_of_memory) fail(ErrorKind::OutOfMemory, "the GPU is out of memory ({}: {})", function, reason);
  fail(ErrorKind::Computation, "the GPU failed ({}: {})", function, reason);
}

std::string install_by(std::string_view what, int version, std::string_view package) {
  return text("install {} {}, with the CUDA toolkit or as `pip install {}`", what, version, package);
}

}  // namespace

Library::Library(std::string file, std::string remedy, Complaint complaint)
    : file_(std::move(file)),
      remedy_(std::move(remedy)),
      complaint_(complaint),
      handle_(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ != nullptr) return;
  const std::string reason = dlerror();
  for (const fs::path& folder : other_folders()) {
    handle_ = dlopen((folder / file_).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) continue;
    open_companions(folder, file_);
    return;
  }
  fail(ErrorKind::Unsupported, "CUDA needs {}; {} ({})", file_, remedy_, reason);
}

void* Library::find(const char* function) const {
  void* address = dlsym(handle_, function);
  if (address == nullptr) fail(ErrorKind::Unsupported, "{} is too old, as it lacks {}; {}", file_, function, remedy_);
  return address;
}

const Driver& driver() {
  const auto complain = [](const char* function, int status) {
    const char* reason = "an unknown error";
    driver().error_string.unchecked(static_cast<CUresult>(status), &reason);
    fail_in(function, reason != nullptr ? reason : "an unknown error", status == CUDA_ERROR_OUT_OF_MEMORY);
  };
  static const auto* const opened =
      new Driver{{"libcuda.so.1", text("install NVIDIA's driver, for CUDA {} or newer", kCudaMajor), complain}};
  return *opened;
}

const Compiler& compiler() {
  const auto complain = [](const char* function, int status) {
    fail_in(function, compiler().error_string.unchecked(static_cast<nvrtcResult>(status)), false);
  };
  static const auto* const opened = new Compiler{
      {text("libnvrtc.so.{}", kCudaMajor), install_by("NVRTC", kCudaMajor, "nvidia-cuda-nvrtc"), complain}};
  return *opened;
}

const Blas& blas() {
  const auto complain = [](const char* function, int status) {
    fail_in(function, blas().error_string.unchecked(static_cast<cublasStatus_t>(status)),
            status == CUBLAS_STATUS_ALLOC_FAILED);
  };
  static const auto* const opened =
      new Blas{{text("libcublasLt.so.{}", kCudaMajor), install_by("cuBLAS", kCudaMajor, "nvidia-cublas"), complain}};
  return *opened;
}

const Dnn& dnn() {
  const auto complain = [](const char* function, int status) {
    fail_in(function, dnn().error_string.unchecked(static_cast<cudnnStatus_t>(status)),
            status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
  };
  static const auto* const opened =
      new Dnn{{text("libcudnn.so.{}", CUDNN_MAJOR),
               install_by("cuDNN", CUDNN_MAJOR, text("nvidia-cudnn-cu{}", kCudaMajor)), complain}};
  return *opened;
}

void require_libraries() {
  int version = 0;
  driver().version(&version);
  if (version / 1000 < kCudaMajor) {
    fail(ErrorKind::Unsupported,
         "NVIDIA's driver serves CUDA {}.{}, but Ortolan was built for CUDA {}; update the driver", version / 1000,
         version % 1000 / 10, kCudaMajor);
  }
  compiler();
  blas();
  dnn();
}

}  // namespace ortolan::cuda
