#include "onnx/wire.h"

#include <bit>
#include <cstring>

#include "base/fail.h"

namespace ortolan::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are copied from the file as they are");

uint64_t take_varint(Bytes& bytes) {
  constexpr size_t kLongest = 10;
  uint64_t value = 0;
  for (size_t i = 0; i < std::min(bytes.size(), kLongest); ++i) {
    const auto byte = std::to_integer<uint64_t>(bytes[i]);
    value |= (byte & 0x7f) << (7 * i);
    if (byte < 0x80) {
      bytes = bytes.subspan(i + 1);
      return value;
    }
  }
  fail(ErrorKind::NotAModel, "the data is damaged or cut short: a number does not end");
}

Bytes take(Bytes& bytes, uint64_t count) {
  if (count > bytes.size()) {
    fail(ErrorKind::NotAModel,
         "the data is cut short, as by an unfinished download: {} bytes are promised, but {} follow", count,
         bytes.size());
  }
  const Bytes taken = bytes.first(count);
  bytes = bytes.subspan(count);
  return taken;
}

}  // namespace

Fields& Fields::operator++() {
  current_.reset();
  if (rest_.empty()) return *this;
  const uint64_t key = take_varint(rest_);
  const uint64_t number = key >> 3;
  const auto encoding = static_cast<Field::Encoding>(key & 7);
  if (number == 0) fail(ErrorKind::NotAModel, "the data is damaged or not ONNX: it has a field numbered 0");
  switch (encoding) {
    case Field::Encoding::Varint:
      current_.emplace(number, encoding, take_varint(rest_), Bytes());
      return *this;
    case Field::Encoding::Fixed32:
    case Field::Encoding::Fixed64:
      current_.emplace(number, encoding, 0, take(rest_, encoding == Field::Encoding::Fixed32 ? 4 : 8));
      return *this;
    case Field::Encoding::Sized:
      current_.emplace(number, encoding, 0, take(rest_, take_varint(rest_)));
      return *this;
  }
  fail(ErrorKind::NotAModel, "the data is damaged or not ONNX: field {} has no known encoding", number);
}

void Field::expect(Encoding encoding) const {
  if (encoding_ != encoding) {
    fail(ErrorKind::NotAModel, "the data is damaged or not ONNX: field {} has the wrong encoding", number_);
  }
}

int64_t Field::integer() const {
  expect(Encoding::Varint);
  return static_cast<int64_t>(varint_);
}

float Field::real() const {
  expect(Encoding::Fixed32);
  float value = 0;
  std::memcpy(&value, bytes_.data(), sizeof value);
  return value;
}

Bytes Field::bytes() const {
  expect(Encoding::Sized);
  return bytes_;
}

std::string Field::string() const {
  return {reinterpret_cast<const char*>(bytes().data()), bytes_.size()};
}

void Field::append_to(std::vector<int64_t>& values) const {
  if (encoding_ == Encoding::Varint) return values.push_back(integer());
  for (Bytes packed = bytes(); !packed.empty();) values.push_back(static_cast<int64_t>(take_varint(packed)));
}

template <class T>
void Field::append_fixed(std::vector<T>& values, Encoding unpacked) const {
  if (encoding_ != unpacked) expect(Encoding::Sized);
  const size_t count = bytes_.size() / sizeof(T);
  if (count == 0) return;
  values.resize(values.size() + count);
  std::memcpy(values.data() + values.size() - count, bytes_.data(), count * sizeof(T));
}

void Field::append_to(std::vector<float>& values) const {
  append_fixed(values, Encoding::Fixed32);
}

void Field::append_to(std::vector<double>& values) const {
  append_fixed(values, Encoding::Fixed64);
}

std::optional<Field> find_field(Bytes message, uint64_t number) {
  for (const Field& field : Fields(message)) {
    if (field.number() == number) return field;
  }
  return std::nullopt;
}

std::string string_in(Bytes message, uint64_t number) {
  const std::optional<Field> field = find_field(message, number);
  return field ? field->string() : "";
}

std::pair<std::string, std::string> read_key_and_value(Bytes message) {
  enum { kKey = 1, kValue = 2 };
  std::pair<std::string, std::string> entry;
  for (const Field& field : Fields(message)) {
    if (field.number() == kKey) entry.first = field.string();
    if (field.number() == kValue) entry.second = field.string();
  }
  return entry;
}

}  // namespace ortolan::onnx
