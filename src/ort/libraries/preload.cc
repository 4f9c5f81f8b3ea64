// What `ortolan exec` preloads into every process of a command. It goes by libonnxruntime.so.1, so a program that is
// linked to that gets it whatever its rpath says, and it redirects dlopen. The engine is opened only when it is asked
// for, and no C++ library is used: loading one early would displace the newer one that a program may bring.
#include <dlfcn.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <initializer_list>

#include "ort/exports.h"

namespace {

using Open = void* (*)(const char*, int);

Open system_dlopen() {
  return reinterpret_cast<Open>(dlsym(RTLD_NEXT, "dlopen"));
}

const char* base_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

bool names_onnxruntime(const char* path) {
  const char* name = base_name(path);
  if (std::strncmp(name, "lib", 3) == 0) name += 3;
  for (const char* known : {"onnxruntime.so", "onnxruntime.dll"}) {
    const size_t length = std::strlen(known);
    if (std::strncmp(name, known, length) == 0 && (name[length] == '\0' || name[length] == '.')) return true;
  }
  return false;
}

// Kept out of line, since its buffer would cost dlopen() its tail call.
[[gnu::noinline]] void* open_engine(int flags) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(open_engine), &self);
  const auto folder_length = static_cast<int>(base_name(self.dli_fname) - self.dli_fname);
  char path[PATH_MAX];
  std::snprintf(path, sizeof path, "%.*slibonnxruntime.so.1", folder_length, self.dli_fname);
  return system_dlopen()(path, flags);
}

template <class Result, class... Arguments>
Result forward(const char* name, Arguments... arguments) {
  void* engine = open_engine(RTLD_NOW);
  if (engine != nullptr) return reinterpret_cast<Result (*)(Arguments...)>(dlsym(engine, name))(arguments...);
  std::fprintf(stderr, "ortolan: %s\n", dlerror());
  return nullptr;
}

}  // namespace

// The loader finds the caller's own search path from the return address, so the second call must be a jump.
extern "C" ORTOLAN_API void* dlopen(const char* path, int flags) noexcept {
  if (path != nullptr && names_onnxruntime(path)) return open_engine(flags);
  return system_dlopen()(path, flags);
}

const OrtApiBase* OrtGetApiBase() {
  return forward<const OrtApiBase*>(__func__);
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions* options, int uses_arena) {
  return forward<OrtStatus*>(__func__, options, uses_arena);
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions* options, int device) {
  return forward<OrtStatus*>(__func__, options, device);
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_Tensorrt(OrtSessionOptions* options, int device) {
  return forward<OrtStatus*>(__func__, options, device);
}
