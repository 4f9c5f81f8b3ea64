// Runs a program that was written for ONNX Runtime on Ortolan instead.
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "commands.h"
#include "formats/failure.h"

namespace ortolan::cli {
namespace {

namespace fs = std::filesystem;

fs::path find_drop_in_folder() {
  const fs::path beside = fs::read_symlink("/proc/self/exe").parent_path();
  for (const fs::path& folder : {beside / "drop-in", beside / ORTOLAN_INSTALLED_DROP_IN}) {
    if (fs::exists(folder / "preload.so")) return fs::canonical(folder);
  }
  fail("the folder drop-in is missing from '{}'; build or install all of Ortolan", beside.string());
}

void put_first(const char* variable, const std::string& entry) {
  const char* others = std::getenv(variable);
  const bool has_others = others != nullptr && *others != '\0';
  setenv(variable, (has_others ? entry + ":" + others : entry).c_str(), 1);
}

}  // namespace

void exec(std::vector<std::string> command, bool reports) {
  const std::string folder = find_drop_in_folder();
  if (folder.find_first_of(":;") != std::string::npos)
    fail("the loader cannot search '{}'; move Ortolan to a path without : or ;", folder);
  put_first("LD_LIBRARY_PATH", folder);
  put_first("PYTHONPATH", folder + "/python");
  // This list is split at spaces too. A bare name is found through the search path, unless the program changes that.
  put_first("LD_PRELOAD", folder.find(' ') == std::string::npos ? folder + "/preload.so" : "preload.so");
  if (reports) setenv("ORTOLAN_REPORT", "1", 1);

  std::vector<char*> arguments;
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  throw std::system_error(errno, std::generic_category(), fmt::format("cannot run '{}'", command[0]));
}

}  // namespace ortolan::cli
