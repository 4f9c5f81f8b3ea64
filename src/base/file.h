#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

namespace ortolan {

/// A regular file, open for reading. It is never mapped: if it were then cut short, the process would die of SIGBUS.
class File {
 public:
  explicit File(const std::filesystem::path& path);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  size_t size() const { return size_; }

  /// Its size and time of writing as they are now. Being renamed, replaced or deleted changes neither.
  using Version = std::pair<int64_t, int64_t>;
  Version version() const;

  /// Fills `into` from `offset`. Any thread may read.
  void read(size_t offset, std::span<std::byte> into) const;

 private:
  [[noreturn]] void fail_to(const char* action, int error) const;

  std::string name_;
  int descriptor_;
  size_t size_ = 0;
};

/// With links followed; empty if there is no such file.
std::filesystem::path real_path(const std::filesystem::path& path);

/// Replaces the file with one that holds `bytes`. It is never seen half written.
void write_whole_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

}  // namespace ortolan
