#include "onnx/tensor_reader.h"

#include <charconv>
#include <map>

#include "base/memory.h"
#include "base/types.h"
#include "base/view.h"

namespace ortolan::onnx {
namespace {

// The fields of a TensorProto.
namespace tensor_field {
enum {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUInt64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};
}

using ExternalData = std::map<std::string, std::string>;

template <class T>
std::vector<T> gather(Bytes message, std::initializer_list<uint64_t> field_numbers, const Shape& shape) {
  std::vector<T> values;
  for (const Field& field : Fields(message)) {
    if (std::ranges::count(field_numbers, field.number()) > 0) field.append_to(values);
  }
  if (std::ssize(values) != element_count(shape)) {
    fail(ErrorKind::InvalidModel, "shape {} needs {} values, but there are {}", shape, element_count(shape),
         values.size());
  }
  return values;
}

Tensor read_typed_fields(Bytes message, DataType type, const Shape& shape) {
  if (type == DataType::Float32) return {shape, gather<float>(message, {tensor_field::kFloatData}, shape)};
  if (type == DataType::Float64) return {shape, gather<double>(message, {tensor_field::kDoubleData}, shape)};

  // Every other type is stored as integers, of which the low bits are the element.
  const std::vector<int64_t> values =
      gather<int64_t>(message, {tensor_field::kInt32Data, tensor_field::kInt64Data, tensor_field::kUInt64Data}, shape);
  Tensor tensor = Tensor::uninitialized(type, shape);
  visit_width(type, [&]<class T>() {
    const auto narrow = [&](int64_t value) { return static_cast<T>(type == DataType::Bool ? value != 0 : value); };
    std::ranges::transform(values, view_of(tensor).as<T>(), narrow);
  });
  return tensor;
}

Tensor read_raw(const ByteReader& reader, DataType type, const Shape& shape) {
  const size_t size = checked_byte_count(type, shape);
  const Memory memory = allocate_pages(size);
  const std::span bytes(memory.get(), size);
  reader(bytes);
  if (type == DataType::Bool) {
    std::ranges::replace_if(bytes, [](std::byte value) { return value != std::byte{0}; }, std::byte{1});
  }
  return Tensor::wrap(type, shape, dense_strides(shape), memory.get(), memory);
}

uint64_t number_in(const ExternalData& entries, const std::string& key, uint64_t otherwise) {
  const auto found = entries.find(key);
  if (found == entries.end()) return otherwise;
  const std::string& digits = found->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size()) {
    fail(ErrorKind::InvalidModel, "the {} of its external data is '{}', which is not a size", key, digits);
  }
  return number;
}

void require_byte_count(const StoredTensor& tensor, uint64_t given, uint64_t needed) {
  if (given != needed) {
    fail(ErrorKind::InvalidModel, "{}{} needs {} bytes, but there are {}", tensor.type, tensor.shape, needed, given);
  }
}

}  // namespace

StoredTensor read_tensor(Bytes message, const Source& source) {
  StoredTensor tensor;
  std::vector<int64_t> dims;
  int64_t type_code = 0;
  std::optional<Bytes> raw_data;
  ExternalData external;
  bool is_external = false;
  for (const Field& field : Fields(message)) {
    if (field.number() == tensor_field::kDims) field.append_to(dims);
    if (field.number() == tensor_field::kDataType) type_code = field.integer();
    if (field.number() == tensor_field::kName) tensor.name = field.string();
    if (field.number() == tensor_field::kRawData) raw_data = field.bytes();
    if (field.number() == tensor_field::kExternalData) external.insert(read_key_and_value(field.bytes()));
    if (field.number() == tensor_field::kDataLocation) is_external = field.integer() == 1;
  }

  const auto context = [name = tensor.name] { return text("tensor '{}'", name); };
  with_context(context, [&] {
    const DataType type = tensor.type = data_type_from_onnx(type_code);
    const Shape shape = tensor.shape = dims;
    if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
      fail(ErrorKind::InvalidModel, "shape {} has a negative size", shape);
    }
    const size_t byte_count = checked_byte_count(type, shape);
    ByteReader reader;
    if (is_external) {
      require_byte_count(tensor, number_in(external, "length", byte_count), byte_count);
      reader = source.external_reader(external["location"], number_in(external, "offset", 0), byte_count);
    } else if (raw_data) {
      require_byte_count(tensor, raw_data->size(), byte_count);
      reader = source.reader(*raw_data);
    }
    tensor.read = [=] {
      return with_context(
          context, [&] { return reader ? read_raw(reader, type, shape) : read_typed_fields(message, type, shape); });
    };
  });
  return tensor;
}

}  // namespace ortolan::onnx
