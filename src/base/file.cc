#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/process.h"

namespace ortolan {

// O_NONBLOCK keeps a named pipe from hanging the open; it has no effect on regular files.
File::File(const std::filesystem::path& path)
    : name_(path.string()), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail_to("open", errno);
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail(ErrorKind::File, "'{}' is {}", name_, S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  size_ = status.st_size;
}

File::Version File::version() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_to("examine", errno);
  return {status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

File::~File() {
  close(descriptor_);
}

void File::read(size_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("read", errno);
    if (count == 0) fail(ErrorKind::File, "'{}' became shorter while it was being read", name_);
    offset += count;
    into = into.subspan(count);
  }
}

void File::fail_to(const char* action, int error) const {
  fail(ErrorKind::File, "cannot {} '{}': {}", action, name_, std::generic_category().message(error));
}

std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::canonical(path, error);
}

void write_whole_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  const std::string draft = text("{}.{}.partial", path.string(), thread_id());
  std::FILE* file = std::fopen(draft.c_str(), "wbe");
  const bool is_written = file != nullptr && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  const bool is_closed = file != nullptr && std::fclose(file) == 0;
  if (is_written && is_closed && std::rename(draft.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  std::remove(draft.c_str());
  fail(ErrorKind::File, "cannot write '{}': {}", path.string(), std::generic_category().message(error));
}

}  // namespace ortolan
