#include "formats/npz.h"

#define ZLIB_CONST
#include <zlib.h>

#include <cstring>

#include "formats/failure.h"
#include "formats/npy.h"

namespace ortolan::cli {
namespace {

[[noreturn]] void fail_to_unzip() {
  fail("the zip archive is damaged or cut short");
}

/// Reads forward through a record, and throws at its end.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes, uint64_t start = 0) : rest_(bytes) { take(start); }

  bool is_done() const { return rest_.empty(); }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail_to_unzip();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint64_t number(size_t width, size_t skipped = 0) {
    uint64_t value = 0;
    std::memcpy(&value, take(skipped + width).data() + skipped, width);
    return value;
  }

 private:
  std::string_view rest_;
};

struct Entry {
  bool is_deflated;
  uint64_t checksum;
  uint64_t stored_size;
  uint64_t size;
  uint64_t header_offset;
  std::string_view name;
};

constexpr uint64_t kIsInZip64 = UINT32_MAX;

uint64_t directory_offset(std::string_view archive) {
  constexpr size_t kLocatorBytes = 20;
  const size_t end_record = archive.rfind("PK\5\6");
  const uint64_t offset = Cursor(archive, end_record).number(4, 16);
  if (offset != kIsInZip64) return offset;
  return Cursor(archive, Cursor(archive, end_record - kLocatorBytes).number(8, 8)).number(8, 48);
}

/// The fields are those of a central directory's header, after its signature.
Entry read_entry(Cursor& directory) {
  constexpr uint64_t kZip64Extra = 1;
  Entry entry{directory.number(2, 6) != 0, directory.number(4, 4), directory.number(4), directory.number(4)};
  const uint64_t name_length = directory.number(2);
  const uint64_t extras_length = directory.number(2);
  const uint64_t comment_length = directory.number(2);
  entry.header_offset = directory.number(4, 8);
  entry.name = directory.take(name_length);
  for (Cursor extras(directory.take(extras_length)); !extras.is_done();) {
    const uint64_t kind = extras.number(2);
    Cursor extra(extras.take(extras.number(2)));
    for (uint64_t* field : {&entry.size, &entry.stored_size, &entry.header_offset}) {
      if (kind == kZip64Extra && *field == kIsInZip64) *field = extra.number(8);
    }
  }
  directory.take(comment_length);
  return entry;
}

std::string inflated(std::string_view stored, uint64_t size) {
  constexpr uint64_t kBestRatio = 1032;
  if (size / kBestRatio > stored.size()) fail_to_unzip();
  std::string bytes(size, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(stored.data()),
                  .next_out = reinterpret_cast<Bytef*>(bytes.data())};
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {
    stream.avail_in = std::min<uint64_t>(stored.size() - stream.total_in, UINT32_MAX);
    stream.avail_out = std::min<uint64_t>(size - stream.total_out, UINT32_MAX);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  if (status != Z_STREAM_END) fail_to_unzip();
  return bytes;
}

std::string contents_of(const Entry& entry, std::string_view archive) {
  Cursor local(archive, entry.header_offset);
  const uint64_t name_length = local.number(2, 26);
  local.take(name_length + local.number(2));
  const std::string_view stored = local.take(entry.stored_size);
  std::string bytes = entry.is_deflated ? inflated(stored, entry.size) : std::string(stored);
  if (crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != entry.checksum) fail_to_unzip();
  return bytes;
}

}  // namespace

bool is_npz(std::string_view bytes) {
  return bytes.starts_with("PK\3\4");
}

std::vector<NamedTensor> read_npz(std::string_view bytes) {
  constexpr std::string_view kExtension = ".npy";
  std::vector<NamedTensor> arrays;
  uint64_t stored_size = 0;
  for (Cursor directory(bytes, directory_offset(bytes)); directory.take(4) == "PK\1\2";) {
    const Entry entry = read_entry(directory);
    if (!entry.name.ends_with(kExtension))
      fail("it is a zip archive with '{}' in it, not NumPy's .npz; save a spreadsheet as CSV", entry.name);
    stored_size += entry.stored_size;
    if (stored_size > bytes.size()) fail_to_unzip();  // Entries overlap.
    const std::string name(entry.name.substr(0, entry.name.size() - kExtension.size()));
    arrays.push_back({name, with_context(entry.name, [&] { return read_npy(contents_of(entry, bytes)); })});
  }
  return arrays;
}

}  // namespace ortolan::cli
