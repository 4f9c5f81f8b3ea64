#include "base/process.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "base/fail.h"

namespace ortolan {
namespace {

double seconds_in(const timespec& time) {
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

int process_id() {
  return getpid();
}

int thread_id() {
  return static_cast<int>(syscall(SYS_gettid));
}

double coarse_seconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return seconds_in(now);
}

double coarse_tick() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return seconds_in(tick);
}

void* open_library(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorKind::File, "Failed to load library {} with error: {}", path, dlerror());
  return library;
}

void* find_symbol(void* library, const std::string& name) {
  void* symbol = dlsym(library != nullptr ? library : RTLD_DEFAULT, name.c_str());
  if (symbol == nullptr)
    fail(ErrorKind::InvalidArgument, "Failed to get symbol {}: the library does not export it", name);
  return symbol;
}

}  // namespace ortolan
