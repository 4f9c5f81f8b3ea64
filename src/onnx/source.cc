#include "onnx/source.h"

#include <algorithm>

#include "base/fail.h"
#include "onnx/skeleton.h"

namespace ortolan::onnx {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

}  // namespace

Source::Source(const fs::path& file, const fs::path& data_folder)
    : name_(text("'{}'", file.string())),
      real_file_(real_path(file)),
      file_(std::make_shared<File>(file)),
      version_(file_->version()),
      memory_(read_skeleton(*file_)),
      bytes_(memory_.get(), file_->size()),
      folder_(data_folder.empty() ? folder_of(file) : data_folder) {}

Source::Source(Bytes bytes, const fs::path& data_folder)
    : name_("the model in memory"), bytes_(bytes), folder_(data_folder) {}

Source Source::anchored() const {
  Source copy = *this;
  copy.folder_ = real_path(folder_);
  copy.claimed_bytes_ = 0;
  return copy;
}

Source::Reopener Source::kept() const {
  Source source = anchored();
  if (!file_) {
    source.memory_ = allocate(bytes_.size());
    std::ranges::copy(bytes_, source.memory_.get());
    source.bytes_ = {source.memory_.get(), bytes_.size()};
  }
  return [source] {
    source.require_version(source.version_);
    return source;
  };
}

Source::Reopener Source::remembered() const {
  if (!file_) return [source = anchored()] { return source; };
  return [path = real_file_, folder = real_path(folder_), version = version_] {
    Source source(path, folder);
    source.require_version(version);
    return source;
  };
}

void Source::require_unchanged() const {
  if (file_ && file_->version() != version_) fail(ErrorKind::File, "it was overwritten while it was being read");
}

void Source::require_version(const File::Version& version) const {
  if (file_ && file_->version() != version) {
    fail(ErrorKind::File,
         "feeding an optional input or fetching an inner value needs {} again, but it has been overwritten; load the "
         "model anew",
         name_);
  }
}

ByteReader Source::reader(Bytes part) const {
  if (file_ && part.size() >= kLeastSkippedBytes) {
    return
        [file = file_, offset = part.data() - bytes_.data()](std::span<std::byte> into) { file->read(offset, into); };
  }
  return [part, keeper = memory_](std::span<std::byte> into) { std::ranges::copy(part, into.begin()); };
}

ByteReader Source::external_reader(const std::string& location, uint64_t offset, uint64_t size) {
  const fs::path path = find_external(location);
  const size_t file_size = File(path).size();
  if (offset > file_size || size > file_size - offset) {
    fail(ErrorKind::File, "it is {} bytes at offset {} of '{}', which has only {} bytes; is its download unfinished?",
         size, offset, location, file_size);
  }
  if (data_files_.insert(path).second) data_file_bytes_ += file_size;
  claim(size);
  // Opened anew for each read, since a model may have more files than a process may hold open.
  return [path, offset](std::span<std::byte> into) { File(path).read(offset, into); };
}

void Source::claim(uint64_t bytes) {
  constexpr uint64_t kFreeBytes = 256 << 20;
  constexpr uint64_t kBytesPerStoredByte = 64;
  const uint64_t stored = bytes_.size() + data_file_bytes_;
  claimed_bytes_ += bytes;
  if (claimed_bytes_ <= kFreeBytes + kBytesPerStoredByte * stored) return;
  fail(ErrorKind::InvalidModel,
       "sparse tensors and external data come to {} bytes, from files of only {}; the limit is {} times that, plus {}",
       claimed_bytes_, stored, kBytesPerStoredByte, kFreeBytes);
}

fs::path Source::find_external(const std::string& location) const {
  if (folder_.empty()) {
    fail(ErrorKind::InvalidArgument,
         "it is stored in the file '{}'; load the model by its path, or name the folder of that file", location);
  }
  const fs::path path = folder_ / location;
  fs::path real = real_path(path);
  if (real.empty()) {
    fail(ErrorKind::File,
         "it is stored in '{}', which is missing; that file holds weights and belongs beside the model", path.string());
  }
  // In Hugging Face's cache, the model and its data are both links into one other folder.
  if (!is_within(real, real_path(folder_)) && !is_within(real, real_file_.parent_path())) {
    fail(ErrorKind::InvalidModel, "it is stored in '{}', which is outside the model's folder", location);
  }
  return real;
}

}  // namespace ortolan::onnx
