// The protobuf wire format, read in place.
//
// libprotobuf would copy every weight, and is the usual cause of version clashes in the programs that embed us.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ortolan::onnx {

using Bytes = std::span<const std::byte>;

class Field {
 public:
  enum class Encoding { Varint = 0, Fixed64 = 1, Sized = 2, Fixed32 = 5 };

  Field(uint64_t number, Encoding encoding, uint64_t varint, Bytes bytes)
      : number_(number), encoding_(encoding), varint_(varint), bytes_(bytes) {}

  uint64_t number() const { return number_; }
  bool is_sized() const { return encoding_ == Encoding::Sized; }

  // Each of these throws if the field is not encoded that way.
  int64_t integer() const;
  float real() const;
  Bytes bytes() const;
  std::string string() const;

  // A repeated field comes as many fields, or packed into one.
  void append_to(std::vector<int64_t>& values) const;
  void append_to(std::vector<float>& values) const;
  void append_to(std::vector<double>& values) const;
  void append_to(std::vector<std::string>& values) const { values.push_back(string()); }

 private:
  void expect(Encoding encoding) const;

  template <class T>
  void append_fixed(std::vector<T>& values, Encoding unpacked) const;

  uint64_t number_;
  Encoding encoding_;
  uint64_t varint_;
  Bytes bytes_;
};

/// The fields of a message, for a range-based loop.
class Fields {
 public:
  explicit Fields(Bytes message) : rest_(message) { ++*this; }

  Fields begin() const { return *this; }
  static std::default_sentinel_t end() { return {}; }

  const Field& operator*() const { return *current_; }
  Bytes rest() const { return rest_; }
  Fields& operator++();
  bool operator==(std::default_sentinel_t /*end*/) const { return !current_; }

 private:
  Bytes rest_;
  std::optional<Field> current_;
};

/// The first field with that number.
std::optional<Field> find_field(Bytes message, uint64_t number);

/// The same as a string; empty if there is none.
std::string string_in(Bytes message, uint64_t number);

/// A StringStringEntryProto.
std::pair<std::string, std::string> read_key_and_value(Bytes message);

}  // namespace ortolan::onnx
