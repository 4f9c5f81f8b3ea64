#include "onnx/source.h"

#include <algorithm>

#include "base/fail.h"

namespace ortolan::onnx {
namespace {

namespace fs = std::filesystem;

/// With links followed; empty if there is no such file.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  return fs::canonical(path, error);
}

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
      bytes_(file_->map()),
      folder_(data_folder.empty() ? folder_of(file) : data_folder) {}

Source::Source(Bytes bytes, const fs::path& data_folder)
    : name_("the model in memory"), bytes_(bytes), folder_(data_folder) {}

Source Source::anchored() const {
  Source copy = *this;
  copy.folder_ = real_path(folder_);
  return copy;
}

Source::Reopener Source::kept() const {
  Source source = anchored();
  if (!file_) {
    source.copy_ = std::make_shared<const std::vector<std::byte>>(bytes_.begin(), bytes_.end());
    source.bytes_ = *source.copy_;
  }
  return [source, version = file_ ? file_->version() : File::Version()] {
    source.require_version(version);
    return source;
  };
}

Source::Reopener Source::remembered() const {
  if (!file_) return [source = anchored()] { return source; };
  return [path = real_file_, folder = real_path(folder_), version = file_->version()] {
    Source source(path, folder);
    source.require_version(version);
    return source;
  };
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
  if (file_) {
    return
        [file = file_, offset = part.data() - bytes_.data()](std::span<std::byte> into) { file->read(offset, into); };
  }
  return [part](std::span<std::byte> into) { std::ranges::copy(part, into.begin()); };
}

ByteReader Source::external_reader(const std::string& location, uint64_t offset, uint64_t size) const {
  const fs::path path = find_external(location);
  const size_t file_size = File(path).size();
  if (offset > file_size || size > file_size - offset) {
    fail(ErrorKind::File, "it is {} bytes at offset {} of '{}', which has only {} bytes; is its download unfinished?",
         size, offset, location, file_size);
  }
  // Opened anew for each read, since a model may have more files than a process may hold open.
  return [path, offset](std::span<std::byte> into) { File(path).read(offset, into); };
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
