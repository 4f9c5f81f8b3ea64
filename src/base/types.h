// From a DataType known at run time to code for the C++ type.
#pragma once

#include <ortolan/data_type.h>

#include "base/fail.h"

namespace ortolan {

template <class... Types>
struct TypeList {
  static bool contains(DataType type) { return ((type == data_type_of<Types>()) || ...); }

  /// Calls `visitor.operator()<T>()` for the T that `type` names.
  template <class Visitor>
  static void visit(DataType type, Visitor&& visitor) {
    const bool found = ((type == data_type_of<Types>() && (visitor.template operator()<Types>(), true)) || ...);
    if (!found) fail(ErrorKind::Unsupported, "{} is not supported here", type);
  }

  template <class... More>
  using With = TypeList<Types..., More...>;
};

using Floats = TypeList<float, double>;
using Integers = TypeList<int64_t, int32_t, int16_t, int8_t, uint64_t, uint32_t, uint16_t, uint8_t>;
using Numbers = Integers::With<float, double>;
using NumbersAndBool = Numbers::With<bool>;
using IndexTypes = TypeList<int64_t, int32_t>;

/// Calls `visitor.operator()<T>()` with a T as wide as `type`: moving elements needs no more than that.
template <class Visitor>
void visit_width(DataType type, Visitor&& visitor) {
  if (type == DataType::String) return visitor.template operator()<std::string>();
  switch (size_of(type)) {
    case 1:
      return visitor.template operator()<uint8_t>();
    case 2:
      return visitor.template operator()<uint16_t>();
    case 4:
      return visitor.template operator()<uint32_t>();
    default:
      return visitor.template operator()<uint64_t>();
  }
}

using Strings = TypeList<std::string>;
using Bools = TypeList<bool>;

inline bool is_collection(DataType type) {
  return type == DataType::Sequence || type == DataType::Map;
}

/// Whether the elements must be constructed and destroyed, and so cannot lie in an arena.
inline bool holds_objects(DataType type) {
  return type == DataType::String || is_collection(type);
}

/// Whether it is one of the types of 8 bits or fewer for which C++ has none.
inline bool is_tiny(DataType type) {
  return type >= DataType::Float8E4M3FN && type <= DataType::Int2;
}

bool is_floating_point(DataType type);

/// Whether it is computed with as float32.
inline bool is_narrow_float(DataType type) {
  return is_floating_point(type) && size_of(type) < sizeof(float);
}

/// Fewer than 8 for the types that files hold several of in each byte.
int bits_of(DataType type);

/// The type with ONNX's number `code`. Throws if Ortolan has none.
DataType data_type_from_onnx(int64_t code);

}  // namespace ortolan
