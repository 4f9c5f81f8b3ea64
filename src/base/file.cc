#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/fail.h"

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

File::~File() {
  if (mapping_ != nullptr) munmap(mapping_, size_);
  close(descriptor_);
}

std::span<const std::byte> File::map() {
  if (mapping_ == nullptr && size_ > 0) {
    void* mapping = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (mapping == MAP_FAILED) fail_to("map", errno);
    mapping_ = mapping;
  }
  return {static_cast<const std::byte*>(mapping_), size_};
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

}  // namespace ortolan
