#include "ort/values.h"

#include <ortolan/device.h>

#include <cstring>
#include <numeric>

#include "base/tiny_types.h"
#include "base/types.h"
#include "base/view.h"
#include "ort/allocators.h"
#include "ort/table.h"
#include "ort/type_info.h"

namespace ortolan::ort {
namespace {

bool is_packed(DataType type) {
  return is_tiny(type) && bits_of(type) < 8;
}

bool has_packed_parts(const Tensor& tensor) {
  if (tensor.type() == DataType::Sequence) return tensor.element_count() > 0 && is_packed(tensor.items()[0].type());
  return is_packed(tensor.type());
}

size_t stored_bytes(DataType type, const Shape& shape) {
  const size_t bytes = checked_byte_count(type, shape);
  return is_packed(type) ? packed_count(type, element_count(shape)) : bytes;
}

/// A copy with its elements packed, or unpacked.
Tensor repacked(const Tensor& tensor, bool packs) {
  if (tensor.type() == DataType::Sequence) {
    std::vector<Tensor> items;
    for (const Tensor& item : tensor.items()) items.push_back(repacked(item, packs));
    return Tensor::sequence(std::move(items));
  }
  const Tensor copy = Tensor::uninitialized(tensor.type(), tensor.shape());
  const std::span bytes(view_of(copy).data, copy.byte_count());
  std::copy_n(view_of(tensor).data, packs ? bytes.size() : stored_bytes(tensor.type(), tensor.shape()), bytes.begin());
  (packs ? pack_bits : unpack_bits)(tensor.type(), bytes);
  return copy;
}

void copy_elements(const OrtValue& to, const OrtValue& from) {
  const Tensor& source = from.tensor();
  require_argument(to.tensor().type() == source.type() && to.tensor().shape() == source.shape(),
                   "{} cannot be copied into {}", source, to.tensor());
  if (!source.device().is_cpu() || !to.stored.device().is_cpu()) {
    Tensor target = to.stored;
    copy_into(target, source);
  } else if (source.type() == DataType::String) {
    std::ranges::copy(source.values<std::string>(), view_of(to.stored).as<std::string>());
  } else if (from.byte_count() > 0) {
    std::memmove(view_of(to.stored).data, source.data(), from.byte_count());
  }
}

Shape shape_from(const int64_t* sizes, size_t rank) {
  const std::span given = array_of(sizes, rank);
  Shape shape(given.begin(), given.end());
  require_argument(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }),
                   "tried creating tensor with negative value in shape: {} needs the real size of each free axis",
                   shape);
  return shape;
}

void require_storable(DataType type, Device device) {
  require_argument(device.is_cpu() || (type != DataType::String && !is_packed(type)),
                   "a GPU cannot hold a tensor of {}", type);
}

Tensor wrap_callers(void* data, size_t bytes, const Shape& shape, DataType type, Device device) {
  require_storable(type, device);
  const size_t needed = stored_bytes(type, shape);
  require_argument(bytes >= needed, "not enough space: expected {}, got {}; that is the size of {}{} in bytes{}",
                   needed, bytes, type, shape, bytes * size_of(type) == needed ? ", not in elements" : "");
  return Tensor::wrap_buffer(type, shape, data, nullptr, device);
}

OrtValue* new_map(std::span<const OrtValue* const> parts) {
  require_argument(parts.size() == 2, "For map type num_values MUST be 2: its keys and its values");
  const Tensor keys = present(parts[0]).for_engine().clone();
  const Tensor values = present(parts[1]).for_engine().clone();
  require_argument(keys.type() == DataType::Int64 || keys.type() == DataType::String,
                   "Key type is not supported yet: it is {}, not int64 or string", keys.type());
  require_argument(values && !is_collection(values.type()) && !is_packed(values.type()),
                   "Value type is not supported yet: {}", values);
  const auto flat = [](const Tensor& list) {
    return Tensor::wrap(list.type(), {list.element_count()}, {1}, list.data(), list.owner());
  };
  return new OrtValue{Tensor::map(flat(keys), flat(values))};
}

OrtValue* new_sequence(std::span<const OrtValue* const> values) {
  require_argument(!values.empty(), "Number of values should be at least 1.");
  std::vector<Tensor> items;
  for (const OrtValue* value : values) {
    const Tensor& item = items.emplace_back(present(value).stored);
    require_argument(item.device().is_cpu(), "the items of a sequence must be in the CPU's memory");
    require_argument(item && item.type() != DataType::Sequence, "a sequence holds tensors or maps, not {}", item);
    require_argument(item.type() == items[0].type(),
                     "Sequences must have tensors of the same data type, but {} follows {}", item, items[0]);
  }
  return new OrtValue{Tensor::sequence(std::move(items))};
}

/// ONNX Runtime keeps a map in the order of its keys.
OrtValue sorted_part(const Tensor& map, size_t part, OrtAllocator& allocator) {
  const Tensor& keys = map.items()[0];
  const Tensor& list = map.items()[part];
  std::vector<size_t> order(keys.element_count());
  std::iota(order.begin(), order.end(), 0);
  TypeList<int64_t, std::string>::visit(keys.type(), [&]<class T>() {
    std::ranges::sort(order, {}, [&](size_t index) { return std::tie(keys.values<T>()[index]); });
  });
  require_cpu(*allocator.info(&allocator));
  OrtValue sorted = OrtValue::allocate(allocator, list.type(), list.shape());
  visit_width(list.type(), [&]<class T>() {
    std::ranges::transform(order, view_of(sorted.stored).as<T>(),
                           [&](size_t index) { return view_of(list).as<T>()[index]; });
  });
  return sorted;
}

OrtValue* new_item(const Tensor& collection, int index, OrtAllocator& allocator) {
  const std::span items = collection.items();
  require_argument(index >= 0 && index < std::ssize(items), "Invalid index requested: {} has no item {}", collection,
                   index);
  if (collection.type() == DataType::Map) return new OrtValue(sorted_part(collection, index, allocator));
  const OrtValue item{items[index]};
  return new OrtValue(is_collection(item.stored.type()) ? item : item.copy_with(allocator));
}

void* element_at(const Tensor& tensor, std::span<const int64_t> place) {
  require_argument(tensor.type() != DataType::String && !is_packed(tensor.type()), "this API does not support {}",
                   tensor.type());
  require_argument(place.size() == tensor.rank(), "location dimensions do not match shape size of {}", tensor);
  int64_t offset = 0;
  for (size_t axis = 0; axis < place.size(); ++axis) {
    require_argument(place[axis] >= 0 && place[axis] < tensor.shape()[axis],
                     "invalid location range: {} has no index {} on axis {}", tensor, place[axis], axis);
    offset += place[axis] * tensor.strides()[axis];
  }
  return view_of(tensor).data + offset * size_of(tensor.type());
}

void add_creation_slots(Table& api) {
  api.add("CreateTensorAsOrtValue",
          [](OrtAllocator& allocator, const int64_t* sizes, size_t rank, ONNXTensorElementDataType type) {
            return new OrtValue(OrtValue::allocate(allocator, from_abi(type), shape_from(sizes, rank)));
          });
  api.add("CreateTensorWithDataAsOrtValue", [](const OrtMemoryInfo& where, void* data, size_t bytes,
                                               const int64_t* sizes, size_t rank, ONNXTensorElementDataType type) {
    const Device device = device_of(where);
    return new OrtValue{wrap_callers(data, bytes, shape_from(sizes, rank), from_abi(type), device),
                        &memory_on(device, where)};
  });
  api.add("CreateTensorWithDataAndDeleterAsOrtValue", [](OrtAllocator& deleter, void* data, size_t bytes,
                                                         const int64_t* sizes, size_t rank,
                                                         ONNXTensorElementDataType type) {
    const Device device = device_of(*deleter.info(&deleter));
    // The data stays the caller's if this fails.
    const Tensor checked = wrap_callers(data, bytes, shape_from(sizes, rank), from_abi(type), device);
    const std::shared_ptr<void> owner(data, [&deleter](void* block) { deleter.free(&deleter, block); });
    return new OrtValue{Tensor::wrap_buffer(checked.type(), checked.shape(), data, owner, device), &memory_on(device)};
  });
  api.add("CreateValue", [](const OrtValue* const* values, size_t count, ONNXType kind) {
    require_argument(kind == ONNXType::Map || kind == ONNXType::Sequence, "Input is not of type sequence or map.");
    return (kind == ONNXType::Map ? new_map : new_sequence)(array_of(values, count));
  });
  api.add_release<OrtValue>("ReleaseValue");
}

}  // namespace

void add_value_slots(Table& api) {
  add_creation_slots(api);
  api.add("HasValue", [](const OrtValue& value) -> int { return static_cast<bool>(value.stored); });
  api.add("IsTensor", [](const OrtValue& value) -> int { return kind_of(value.stored.type()) == ONNXType::Tensor; });
  api.add("IsSparseTensor", [](const OrtValue& /*value*/) { return 0; });
  api.add("GetValueType", [](const OrtValue& value) { return kind_of(value.stored.type()); });
  api.add("GetTypeInfo",
          [](const OrtValue& value) { return value.stored ? new OrtTypeInfo(port_of(value.stored)) : nullptr; });
  api.add("GetTensorTypeAndShape",
          [](const OrtValue& value) { return new OrtTensorTypeAndShapeInfo(port_of(value.tensor())); });
  api.add("GetTensorElementTypeAndShapeDataReference",
          [](const OrtValue& value, ONNXTensorElementDataType& type, const int64_t*& sizes) {
            type = to_abi(value.tensor().type());
            sizes = value.stored.shape().data();
            return value.stored.rank();
          });
  api.add("GetTensorMemoryInfo", [](const OrtValue& value) { return value.memory; });
  api.add("GetTensorSizeInBytes", [](const OrtValue& value) {
    require_argument(value.tensor().type() != DataType::String, "String tensors are not supported by this API");
    return value.byte_count();
  });
  api.add("GetTensorData", [](const OrtValue& value) { return value.tensor().data(); });
  api.add("GetTensorMutableData", [](OrtValue& value) { return const_cast<void*>(value.tensor().data()); });
  api.add("TensorAt", [](OrtValue& value, const int64_t* place, size_t rank) {
    return element_at(value.tensor(), array_of(place, rank));
  });
  api.add("GetValueCount", [](const OrtValue& value) { return value.stored.items().size(); });
  api.add("GetValue", [](const OrtValue& value, int index, OrtAllocator& allocator) {
    return new_item(value.stored, index, allocator);
  });
  api.add("CopyTensors", [](const OrtEnv* /*environment*/, const OrtValue* const* from, OrtValue* const* to,
                            OrtSyncStream* /*stream*/, size_t count) {
    for (size_t index = 0; index < count; ++index)
      copy_elements(present(array_of(to, count)[index]), present(array_of(from, count)[index]));
  });
}

}  // namespace ortolan::ort

using namespace ortolan;

OrtValue OrtValue::from_engine(Tensor tensor) {
  return {ort::has_packed_parts(tensor) ? ort::repacked(tensor, true) : std::move(tensor)};
}

OrtValue OrtValue::allocate(OrtAllocator& allocator, DataType type, const Shape& shape) {
  const OrtMemoryInfo& where = *allocator.info(&allocator);
  const Device device = ort::device_of(where);
  ort::require_storable(type, device);
  if (type == DataType::String) return {Tensor::uninitialized(type, shape)};
  const size_t bytes = ort::stored_bytes(type, shape);
  const std::shared_ptr<void> memory = ort::try_to_allocate(allocator, bytes);
  if (!memory)
    fail(ErrorKind::OutOfMemory, "Failed to allocate memory for requested buffer of size {}: {}{}", bytes, type, shape);
  return {Tensor::wrap_buffer(type, shape, memory.get(), memory, device), &ort::memory_on(device, where)};
}

Tensor OrtValue::for_engine() const {
  return ort::has_packed_parts(stored) ? ort::repacked(stored, false) : stored;
}

Tensor OrtValue::as_destination() const {
  return ort::is_packed(stored.type()) ? Tensor::uninitialized(stored.type(), stored.shape()) : stored;
}

void OrtValue::receive(Tensor result) {
  if (result && ort::is_packed(stored.type())) return ort::copy_elements(*this, from_engine(std::move(result)));
  stored = from_engine(std::move(result)).stored;
  if (!stored.device().is_cpu()) memory = &ort::memory_on(stored.device());
}

const Tensor& OrtValue::tensor() const {
  ort::require_argument(ort::kind_of(stored.type()) == ONNXType::Tensor,
                        "the ort_value must contain a constructed tensor, not {}", stored);
  return stored;
}

size_t OrtValue::byte_count() const {
  return ort::stored_bytes(tensor().type(), stored.shape());
}

OrtValue OrtValue::copy_with(OrtAllocator& allocator) const {
  OrtValue copy = allocate(allocator, tensor().type(), stored.shape());
  ort::copy_elements(copy, *this);
  return copy;
}
