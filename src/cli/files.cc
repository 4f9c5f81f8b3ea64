#include "files.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

#include "formats/failure.h"

namespace ortolan::cli {
namespace {

namespace fs = std::filesystem;

/// A file that is removed if the process is interrupted, or once this goes.
class Draft {
 public:
  explicit Draft(const fs::path& final_path) : path_(fmt::format("{}.{}.partial", final_path.string(), getpid())) {
    current = path_.c_str();
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      if (std::signal(signal, remove_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
    }
  }
  ~Draft() {
    unlink(path_.c_str());
    current = "";
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const std::string& path() const { return path_; }

 private:
  static void remove_and_die(int signal) {
    unlink(current);
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }

  static inline std::atomic<const char*> current = "";
  std::string path_;
};

}  // namespace

std::string read_file(const fs::path& path) {
  if (fs::is_directory(path)) fail("it is a folder, not a file");
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("{}", std::generic_category().message(errno));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void write_file(const fs::path& given, const std::function<void(std::ostream&)>& write) {
  // Renaming would replace a device or a pipe, such as /dev/stdout, or a link.
  const bool is_special = fs::is_other(given) || given.parent_path() == "/dev";
  const fs::path path = !is_special && fs::is_symlink(given) ? fs::weakly_canonical(given) : given;
  const Draft draft(path);
  std::ofstream file(is_special ? path.string() : draft.path(), std::ios::binary);
  if (file) write(file);
  file.close();
  if (!file || (!is_special && std::rename(draft.path().c_str(), path.c_str()) != 0))
    fail("cannot write '{}': {}", path.string(), std::generic_category().message(errno));
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with('.')) paths.push_back(entry.path());
  }
  std::ranges::sort(paths, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return paths;
}

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension();
  for (char& character : extension) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  return extension;
}

}  // namespace ortolan::cli
