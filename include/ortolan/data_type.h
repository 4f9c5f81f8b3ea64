#pragma once

#include <ortolan/export.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ortolan {

/// Element types, numbered as in ONNX.
enum class DataType {
  Undefined = 0,
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
};

/// The bits of an IEEE half-precision number.
struct Float16 {
  uint16_t bits;
};

/// The upper half of a float's bits.
struct BFloat16 {
  uint16_t bits;
};

/// The type's name as NumPy spells it, such as "float32".
ORTOLAN_API std::string_view name_of(DataType type);

/// Bytes per element.
ORTOLAN_API size_t size_of(DataType type);

/// The DataType of a C++ type, or Undefined if tensors cannot hold it.
template <class T>
consteval DataType data_type_of() {
  using enum DataType;
  if (std::same_as<T, float>) return Float32;
  if (std::same_as<T, double>) return Float64;
  if (std::same_as<T, ortolan::Float16>) return Float16;
  if (std::same_as<T, ortolan::BFloat16>) return BFloat16;
  if (std::same_as<T, bool>) return Bool;
  if (std::same_as<T, char> || !std::integral<T>) return Undefined;  // A buffer of char is bytes, not numbers.
  const bool is_signed = std::signed_integral<T>;
  if (sizeof(T) == 1) return is_signed ? Int8 : UInt8;
  if (sizeof(T) == 2) return is_signed ? Int16 : UInt16;
  if (sizeof(T) == 4) return is_signed ? Int32 : UInt32;
  return is_signed ? Int64 : UInt64;
}

template <class T>
concept Element = data_type_of<T>() != DataType::Undefined;

}  // namespace ortolan
