#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

namespace ortolan {

/// A regular file, open for reading.
class File {
 public:
  explicit File(const std::filesystem::path& path);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  size_t size() const { return size_; }

  /// Whether it has been written to since it was opened. Being renamed, replaced or deleted does not count.
  bool has_changed() const;

  /// The whole file, of which only the pages that are touched take memory.
  std::span<const std::byte> map();

  /// Fills `into` from `offset`, without going through the mapping. Any thread may read.
  void read(size_t offset, std::span<std::byte> into) const;

 private:
  [[noreturn]] void fail_to(const char* action, int error) const;

  std::string name_;
  int descriptor_;
  size_t size_ = 0;
  int64_t written_at_ = 0;
  void* mapping_ = nullptr;
};

/// Replaces the file with one that holds `bytes`. It is never seen half written.
void write_whole_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

}  // namespace ortolan
