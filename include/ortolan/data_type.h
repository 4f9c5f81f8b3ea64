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
  String = 8,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,

  // These take one byte for each element, with its bits at the low end. Tensor::cast() makes and reads them.
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  UInt2 = 25,
  Int2 = 26,

  // The elements of these are tensors: see Tensor::items().
  Sequence = 100,
  Map = 101,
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
  if (std::same_as<T, std::string>) return String;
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
