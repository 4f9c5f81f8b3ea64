#include "formats/npy.h"

#include <charconv>
#include <cstring>

#include "formats/failure.h"

namespace ortolan::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::array<std::pair<std::string_view, DataType>, 12> kTypeCodes{{
    {"f2", DataType::Float16},
    {"f4", DataType::Float32},
    {"f8", DataType::Float64},
    {"i1", DataType::Int8},
    {"i2", DataType::Int16},
    {"i4", DataType::Int32},
    {"i8", DataType::Int64},
    {"u1", DataType::UInt8},
    {"u2", DataType::UInt16},
    {"u4", DataType::UInt32},
    {"u8", DataType::UInt64},
    {"b1", DataType::Bool},
}};

[[noreturn]] void fail_to_parse() {
  fail("its .npy header is damaged or cut short");
}

/// The header is a Python dict. Returns what follows `key` and its colon.
std::string_view after_key(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(' ', header.find(':', header.find(key)) + 1);
  if (header.find(key) == std::string_view::npos || start == std::string_view::npos) fail_to_parse();
  return header.substr(start);
}

Shape parse_shape(std::string_view tuple) {
  if (!tuple.starts_with('(') || tuple.find(')') == std::string_view::npos) fail_to_parse();
  Shape shape;
  for (tuple = tuple.substr(0, tuple.find(')'));;) {
    const size_t start = tuple.find_first_not_of("(, L");
    if (start == std::string_view::npos) return shape;
    int64_t size = 0;
    const auto [end, error] = std::from_chars(tuple.data() + start, tuple.data() + tuple.size(), size);
    if (error != std::errc()) fail_to_parse();
    shape.push_back(size);
    tuple.remove_prefix(end - tuple.data());
  }
}

/// Removes the header from the front of `bytes`.
std::string_view take_header(std::string_view& bytes) {
  constexpr size_t kLengthAt = 8;
  if (bytes.size() < kLengthAt + 4) fail_to_parse();
  const size_t start = kLengthAt + (bytes[kMagic.size()] == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + kLengthAt, start - kLengthAt);
  if (length > bytes.size() - start) fail_to_parse();
  const std::string_view header = bytes.substr(start, length);
  bytes.remove_prefix(start + length);
  return header;
}

/// NumPy pads each to one length, in UTF-32.
Tensor read_strings(std::string_view bytes, std::string_view code, std::string_view header) {
  size_t length = 0;
  std::from_chars(code.data() + 2, code.data() + code.size(), length);
  const Shape shape = parse_shape(after_key(header, "shape"));
  const int64_t count =
      Tensor::wrap(DataType::UInt8, shape, Strides(shape.size()), bytes.data(), nullptr).element_count();
  if (length == 0 || std::cmp_greater(count, bytes.size() / sizeof(char32_t) / length)) fail_to_parse();
  if (after_key(header, "fortran_order").starts_with("True"))
    fail("its strings are in Fortran order; save np.ascontiguousarray() of them");
  std::vector<std::string> strings;
  for (std::u32string wide; std::ssize(strings) < count; bytes.remove_prefix(length * sizeof(char32_t))) {
    wide.resize(length);
    std::memcpy(wide.data(), bytes.data(), length * sizeof(char32_t));
    wide.resize(wide.find_last_not_of(U'\0') + 1);
    strings.push_back(std::filesystem::path(wide).string());  // The standard library's one way from UTF-32 to UTF-8.
  }
  return {shape, strings};
}

}  // namespace

bool is_npy(std::string_view bytes) {
  return bytes.starts_with(kMagic);
}

Tensor read_npy(std::string_view bytes) {
  const std::string_view header = take_header(bytes);
  const std::string_view quoted = after_key(header, "descr");
  const std::string_view code = quoted.substr(1, quoted.find(quoted[0], 1) - 1);
  if (code.starts_with("<U")) return read_strings(bytes, code, header);
  const auto* known = std::ranges::find_if(
      kTypeCodes, [&](const auto& entry) { return !code.empty() && entry.first == code.substr(1); });
  if (known == kTypeCodes.end())
    fail("its dtype is not a number, bool or str; save an array of objects with .astype(str)");
  const DataType type = known->second;
  const Shape shape = parse_shape(after_key(header, "shape"));

  const bool is_column_major = after_key(header, "fortran_order").starts_with("True");
  const size_t needed = Tensor::wrap(type, shape, Strides(shape.size()), bytes.data(), nullptr).byte_count();
  if (bytes.size() < needed) {
    fail("it is cut short: {} needs {} bytes, but {} follow", to_string(shape), needed, bytes.size());
  }
  Tensor stored = Tensor::uninitialized(
      type, is_column_major ? Shape(std::make_reverse_iterator(shape.end()), std::make_reverse_iterator(shape.begin()))
                            : shape);
  char* data = static_cast<char*>(stored.mutable_data());
  bytes.copy(data, needed);
  if (type == DataType::Bool) std::replace_if(data, data + needed, [](char value) { return value != 0; }, 1);
  if (code[0] == '>') {
    for (size_t at = 0; at < needed; at += size_of(type)) std::reverse(data + at, data + at + size_of(type));
  }
  Strides strides = stored.strides();
  if (is_column_major) std::ranges::reverse(strides);
  return Tensor::wrap(type, shape, strides, data, stored.owner());
}

bool fits_npy(const Tensor& tensor) {
  return tensor && tensor.type() != DataType::String && tensor.type() < DataType::Sequence;
}

void write_npy(const Tensor& tensor, std::ostream& out) {
  const auto* known =
      std::ranges::find_if(kTypeCodes, [&](const auto& entry) { return entry.second == tensor.type(); });
  if (known == kTypeCodes.end())
    return write_npy(tensor.cast(DataType::Float32), out);  // It holds any narrow type exactly.

  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': (", known->first);
  for (const int64_t size : tensor.shape()) header += fmt::format("{}, ", size);
  header += ")}";
  constexpr size_t kPrefix = 10;
  constexpr size_t kAlignment = 64;
  header.append(kAlignment - 1 - (kPrefix + header.size()) % kAlignment, ' ') += '\n';
  out << kMagic << '\1' << '\0' << static_cast<char>(header.size() & 0xff) << static_cast<char>(header.size() >> 8)
      << header;
  out.write(static_cast<const char*>(tensor.data()), static_cast<std::streamsize>(tensor.byte_count()));
}

}  // namespace ortolan::cli
