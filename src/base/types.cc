#include "base/types.h"

#include <array>

namespace ortolan {
namespace {

struct TypeFacts {
  std::string_view name;
  size_t size;  // 0 where tensors cannot hold the type
};

// Indexed by ONNX's number for the type.
constexpr std::array<TypeFacts, 27> kTypes{{
    {"undefined", 0},
    {"float32", 4},
    {"uint8", 1},
    {"int8", 1},
    {"uint16", 2},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"string", 0},
    {"bool", 1},
    {"float16", 2},
    {"float64", 8},
    {"uint32", 4},
    {"uint64", 8},
    {"complex64", 0},
    {"complex128", 0},
    {"bfloat16", 2},
    {"float8_e4m3fn", 0},
    {"float8_e4m3fnuz", 0},
    {"float8_e5m2", 0},
    {"float8_e5m2fnuz", 0},
    {"uint4", 0},
    {"int4", 0},
    {"float4_e2m1fn", 0},
    {"float8_e8m0fnu", 0},
    {"uint2", 0},
    {"int2", 0},
}};

const TypeFacts& facts_of(DataType type) {
  const auto index = static_cast<size_t>(type);
  return kTypes[index < kTypes.size() ? index : 0];
}

}  // namespace

std::string_view name_of(DataType type) {
  return facts_of(type).name;
}

size_t size_of(DataType type) {
  return facts_of(type).size;
}

DataType data_type_from_onnx(int64_t code) {
  if (code <= 0) fail(ErrorKind::InvalidModel, "the element type is missing");
  if (code >= std::ssize(kTypes)) fail(ErrorKind::Unsupported, "element type number {} is not supported", code);
  const auto type = static_cast<DataType>(code);
  if (size_of(type) == 0) fail(ErrorKind::Unsupported, "element type {} is not supported", type);
  return type;
}

}  // namespace ortolan
