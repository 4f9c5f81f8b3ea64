// The real NVRTC must accept each kernel. The "machine code" is then the path of the same source, compiled for the
// host.
#include <dlfcn.h>
#include <nvrtc.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <regex>
#include <string>

#include "machine.h"

struct _nvrtcProgram {
  std::string source;
  std::vector<const char*> headers;
  std::vector<const char*> names;
  std::string log;
  std::string library;
};

namespace {

template <class Function>
Function* real(const char* name) {
  static void* const library = dlopen(REAL_NVRTC, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  emulator::expect(library != nullptr, "the real NVRTC");
  return reinterpret_cast<Function*>(dlsym(library, name));
}

nvrtcResult compile_for_device(_nvrtcProgram& program, int option_count, const char* const* options) {
  std::vector<const char*> all(options, options + option_count);
  if (CUDA_VERSION >= 12090) all.push_back("--no-cache");  // Its cache is in the driver, which is us.
  nvrtcProgram handle = nullptr;
  real<decltype(nvrtcCreateProgram)>("nvrtcCreateProgram")(&handle, program.source.c_str(), "kernel.cu",
                                                           static_cast<int>(program.names.size()),
                                                           program.headers.data(), program.names.data());
  const nvrtcResult status =
      real<decltype(nvrtcCompileProgram)>("nvrtcCompileProgram")(handle, static_cast<int>(all.size()), all.data());
  size_t size = 0;
  real<decltype(nvrtcGetProgramLogSize)>("nvrtcGetProgramLogSize")(handle, &size);
  program.log.resize(size);
  real<decltype(nvrtcGetProgramLog)>("nvrtcGetProgramLog")(handle, program.log.data());
  real<decltype(nvrtcDestroyProgram)>("nvrtcDestroyProgram")(&handle);
  return status;
}

bool succeeds(std::vector<std::string> command) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t child = 0;
  int status = 0;
  return posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

void compile_for_host(const _nvrtcProgram& program) {
  const std::string draft = program.library + std::to_string(getpid());
  std::smatch name;
  std::regex_search(program.source, name, std::regex(R"((\w+)\(const __grid_constant__)"));
  std::ofstream(draft + ".cc") << program.source << "\nextern \"C\" const Kernel kKernel = kernel_of<" << name[1]
                               << ">();\n";
  const bool compiles =
      succeeds({HOST_COMPILER, "-std=c++17", "-O1", "-march=native", "-ffp-contract=off", "-w", "-shared", "-fPIC",
                "-Wl,-Bsymbolic", "-I", HOST_HEADERS, "-I", DEVICE_HEADERS, draft + ".cc", "-o", draft});
  emulator::expect(compiles, "a kernel that the host can compile");
  std::filesystem::remove(draft + ".cc");
  std::filesystem::rename(draft, program.library);
}

}  // namespace

const char* nvrtcGetErrorString(nvrtcResult /*status*/) {
  return "an emulated error";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/, int count,
                               const char* const* headers, const char* const* names) {
  std::string identity = source;
  for (int index = 0; index < count; ++index) identity += headers[index];
  for (const auto& file : std::filesystem::directory_iterator(HOST_HEADERS))
    identity += std::to_string(file.last_write_time().time_since_epoch().count());
  *program = new _nvrtcProgram{source,
                               {headers, headers + count},
                               {names, names + count},
                               "",
                               FOLDER "/kernel-" + std::to_string(std::hash<std::string>()(identity)) + ".so"};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  emulator::count("compilations");
  if (std::filesystem::exists(program->library)) return NVRTC_SUCCESS;
  const nvrtcResult status = compile_for_device(*program, count, options);
  if (status == NVRTC_SUCCESS) compile_for_host(*program);
  return status;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  *size = program->log.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  *size = program->library.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* code) {
  std::memcpy(code, program->library.c_str(), program->library.size() + 1);
  return NVRTC_SUCCESS;
}
