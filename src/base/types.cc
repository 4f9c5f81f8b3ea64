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
    {"string", sizeof(std::string)},
    {"bool", 1},
    {"float16", 2},
    {"float64", 8},
    {"uint32", 4},
    {"uint64", 8},
    {"complex64", 0},
    {"complex128", 0},
    {"bfloat16", 2},
    {"float8_e4m3fn", 1},
    {"float8_e4m3fnuz", 1},
    {"float8_e5m2", 1},
    {"float8_e5m2fnuz", 1},
    {"uint4", 1},
    {"int4", 1},
    {"float4_e2m1fn", 1},
    {"float8_e8m0fnu", 1},
    {"uint2", 1},
    {"int2", 1},
}};

TypeFacts facts_of(DataType type) {
  if (is_collection(type)) return {type == DataType::Map ? "map" : "sequence", sizeof(Tensor)};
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

bool is_floating_point(DataType type) {
  return name_of(type).find("float") != std::string_view::npos;
}

int bits_of(DataType type) {
  using enum DataType;
  if (type == Int2 || type == UInt2) return 2;
  if (type == Int4 || type == UInt4 || type == Float4E2M1) return 4;
  return 8 * static_cast<int>(size_of(type));
}

DataType data_type_from_onnx(int64_t code) {
  if (code <= 0) fail(ErrorKind::InvalidModel, "the element type is missing");
  if (code >= std::ssize(kTypes)) fail(ErrorKind::Unsupported, "element type number {} is not supported", code);
  const auto type = static_cast<DataType>(code);
  if (size_of(type) == 0) fail(ErrorKind::Unsupported, "element type {} is not supported", type);
  return type;
}

}  // namespace ortolan
