#include "ort/type_info.h"

#include "base/types.h"
#include "ort/table.h"

OrtTensorTypeAndShapeInfo::OrtTensorTypeAndShapeInfo(const ortolan::Port& port)
    : type(ortolan::ort::to_abi(port.type)), has_shape(port.dimensions) {
  if (!has_shape) return;
  for (const ortolan::Dimension& dimension : *port.dimensions) {
    sizes.push_back(dimension.size.value_or(-1));
    names.push_back(dimension.name);
  }
}

namespace ortolan::ort {
namespace {

using TensorType = OrtTensorTypeAndShapeInfo;

// ONNX Runtime numbers types as ONNX does, except that it has these in another order.
constexpr int kFirstReordered = 24;
constexpr std::array kReordered{DataType::UInt2, DataType::Int2, DataType::Float8E8M0};

std::string element_name(DataType type) {
  if (type == DataType::Float32) return "float";
  if (type == DataType::Float64) return "double";
  if (type == DataType::Float4E2M1) return "float4e2m1";
  if (type == DataType::Float8E8M0) return "float8e8m0";
  std::string name(name_of(type));
  std::erase(name, '_');
  return name;
}

ONNXType kind_of(const OrtTypeInfo& info) {
  return info.port.is_optional ? ONNXType::Optional : ort::kind_of(info.port.type);
}

/// A file may leave the type of a collection's parts unsaid.
Port part_of(const Port& port, size_t index) {
  return index < port.parts.size() ? port.parts[index] : Port();
}

/// ONNX Runtime's answer for a free size is -1, cast.
size_t count_elements(const TensorType& info) {
  size_t count = 1;
  for (const int64_t size : info.sizes) {
    if (size < 0) return SIZE_MAX;
    require_argument(!__builtin_mul_overflow(count, size, &count), "shape {} has too many elements", Shape(info.sizes));
  }
  return count;
}

void add_tensor_type_slots(Table& api) {
  api.add_lifetime<TensorType>("CreateTensorTypeAndShapeInfo", "ReleaseTensorTypeAndShapeInfo");
  api.add("SetTensorElementType", [](TensorType& info, ONNXTensorElementDataType type) { info.type = type; });
  api.add("SetDimensions", [](TensorType& info, const int64_t* sizes, size_t rank) {
    const std::span given = array_of(sizes, rank);
    require_argument(std::ranges::all_of(given, [](int64_t size) { return size >= -1; }),
                     "dim_values must be -1 or larger");
    info.has_shape = true;
    info.sizes.assign(given.begin(), given.end());
    info.names.resize(rank);
  });
  api.add("SetSymbolicDimensions", [](TensorType& info, const char** names, size_t count) {
    info.has_shape = true;
    info.sizes.resize(std::max(info.sizes.size(), count), -1);
    info.names.clear();
    for (const char* name : array_of(names, count)) info.names.emplace_back(&present(name));
    info.names.resize(info.sizes.size());
  });
  api.add("GetTensorElementType", [](const TensorType& info) { return info.type; });
  api.add("GetDimensionsCount", [](const TensorType& info) { return info.sizes.size(); });
  api.add("GetDimensions", [](const TensorType& info, int64_t* sizes, size_t room) {
    std::copy_n(info.sizes.begin(), std::min(room, info.sizes.size()), array_of(sizes, room).begin());
  });
  api.add("GetSymbolicDimensions", [](const TensorType& info, const char** names, size_t room) {
    for (size_t axis = 0; axis < std::min(room, info.names.size()); ++axis)
      array_of(names, room)[axis] = info.names[axis].c_str();
  });
  api.add("GetTensorShapeElementCount", [](const TensorType& info) { return count_elements(info); });
  api.add_plain("TensorTypeAndShape_HasShape", [](const TensorType& info) { return info.has_shape; });
}

}  // namespace

ONNXTensorElementDataType to_abi(DataType type) {
  const auto* reordered = std::ranges::find(kReordered, type);
  if (reordered != kReordered.end())
    return static_cast<ONNXTensorElementDataType>(kFirstReordered + (reordered - kReordered.begin()));
  return is_collection(type) ? ONNXTensorElementDataType::Undefined : static_cast<ONNXTensorElementDataType>(type);
}

DataType from_abi(ONNXTensorElementDataType type) {
  const auto code = static_cast<int64_t>(type);
  const bool is_reordered = code >= kFirstReordered && code < kFirstReordered + std::ssize(kReordered);
  return is_reordered ? kReordered[code - kFirstReordered] : data_type_from_onnx(code);
}

ONNXType kind_of(DataType type) {
  if (type == DataType::Undefined) return ONNXType::Unknown;
  if (type == DataType::Sequence) return ONNXType::Sequence;
  return type == DataType::Map ? ONNXType::Map : ONNXType::Tensor;
}

Port port_of(const Tensor& value) {
  Port port{"", value.type()};
  if (is_collection(value.type())) {
    const int64_t part_count = value.type() == DataType::Map ? 2 : std::min<int64_t>(value.element_count(), 1);
    for (const Tensor& item : value.items().first(part_count))
      port.parts.push_back({"", item.type(), {}, port_of(item).parts});
  } else if (value) {
    std::vector<Dimension>& dimensions = port.dimensions.emplace();
    for (const int64_t size : value.shape()) dimensions.push_back({size});
  }
  return port;
}

std::string type_name(const Port& port) {
  if (port.is_optional) return text("optional({})", type_name({"", port.type, {}, port.parts}));
  if (port.type == DataType::Sequence) return text("seq({})", type_name(part_of(port, 0)));
  if (port.type == DataType::Map)
    return text("map({},{})", element_name(part_of(port, 0).type), type_name(part_of(port, 1)));
  return text("tensor({})", element_name(port.type));
}

void add_type_info_slots(Table& api) {
  add_tensor_type_slots(api);
  api.add_release<OrtTypeInfo>("ReleaseTypeInfo");
  api.add("GetOnnxTypeFromTypeInfo", [](const OrtTypeInfo& info) { return kind_of(info); });
  api.add("GetDenotationFromTypeInfo", [](const OrtTypeInfo& info, const char*& denotation) {
    denotation = info.port.denotation.c_str();
    return info.port.denotation.size();
  });
  api.add("CastTypeInfoToTensorInfo",
          [](const OrtTypeInfo& info) { return kind_of(info) == ONNXType::Tensor ? &info.tensor : nullptr; });
  api.add("CastTypeInfoToSequenceTypeInfo",
          [](const OrtTypeInfo& info) { return kind_of(info) == ONNXType::Sequence ? &info.sequence : nullptr; });
  api.add("CastTypeInfoToMapTypeInfo",
          [](const OrtTypeInfo& info) { return kind_of(info) == ONNXType::Map ? &info.map : nullptr; });
  api.add("CastTypeInfoToOptionalTypeInfo",
          [](const OrtTypeInfo& info) { return kind_of(info) == ONNXType::Optional ? &info.optional : nullptr; });

  api.add("GetSequenceElementType",
          [](const OrtSequenceTypeInfo& info) { return new OrtTypeInfo(part_of(info.port, 0)); });
  api.add("GetMapKeyType", [](const OrtMapTypeInfo& info) { return to_abi(part_of(info.port, 0).type); });
  api.add("GetMapValueType", [](const OrtMapTypeInfo& info) { return new OrtTypeInfo(part_of(info.port, 1)); });
  api.add("GetOptionalContainedTypeInfo", [](const OrtOptionalTypeInfo& info) {
    Port contained = info.port;
    contained.is_optional = false;
    return new OrtTypeInfo(std::move(contained));
  });

  // These belong to the OrtTypeInfo that they were cast from.
  api.add_plain("ReleaseMapTypeInfo", [](OrtMapTypeInfo* /*info*/) {});
  api.add_plain("ReleaseSequenceTypeInfo", [](OrtSequenceTypeInfo* /*info*/) {});
}

}  // namespace ortolan::ort
