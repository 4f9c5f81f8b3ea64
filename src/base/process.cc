#include "base/process.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fail.h"

namespace ortolan {

int process_id() {
  return getpid();
}

int thread_id() {
  return static_cast<int>(syscall(SYS_gettid));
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
