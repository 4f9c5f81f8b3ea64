#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <set>

#include "base/file.h"
#include "base/memory.h"
#include "onnx/wire.h"

namespace ortolan::onnx {

/// Fills a buffer with a tensor's bytes. Any thread may call it, for as long as the model is being loaded.
using ByteReader = std::function<void(std::span<std::byte> into)>;

/// Where a model's bytes are: a file or the caller's memory, and the files of external data beside it.
class Source {
 public:
  Source(const std::filesystem::path& file, const std::filesystem::path& data_folder);
  Source(Bytes bytes, const std::filesystem::path& data_folder);

  /// Gives the same source later, when the caller's working folder may be another. It throws if the file has changed.
  using Reopener = std::function<Source()>;

  /// One that holds the file open, or a copy of the caller's memory.
  Reopener kept() const;

  /// One that holds nothing, and so needs the file, or the caller's memory, to stay.
  Reopener remembered() const;

  bool is_file() const { return file_ != nullptr; }

  /// Raw data must be read through reader().
  Bytes bytes() const { return bytes_; }

  /// Throws if the file has been written to since it was opened.
  void require_unchanged() const;

  /// For messages: "'model.onnx'" or "the model in memory".
  const std::string& name() const { return name_; }

  /// A reader of `part` of bytes().
  ByteReader reader(Bytes part) const;

  /// A reader of `size` bytes of external data. Throws unless the file is in the model's folder and long enough.
  ByteReader external_reader(const std::string& location, uint64_t offset, uint64_t size);

  /// Counts a tensor that is not in bytes() as it is. Throws once those are out of all proportion to the files.
  void claim(uint64_t bytes);

 private:
  Source anchored() const;
  void require_version(const File::Version& version) const;
  std::filesystem::path find_external(const std::string& location) const;

  std::string name_;
  std::filesystem::path real_file_;
  std::shared_ptr<File> file_;
  File::Version version_;
  Memory memory_;  // Null for the caller's.
  Bytes bytes_;
  std::filesystem::path folder_;
  std::set<std::filesystem::path> data_files_;
  uint64_t data_file_bytes_ = 0;
  uint64_t claimed_bytes_ = 0;
};

}  // namespace ortolan::onnx
