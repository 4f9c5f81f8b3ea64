#include "onnx/tensor_reader.h"

#include <charconv>
#include <cstring>
#include <map>

#include "base/convert.h"
#include "base/memory.h"
#include "base/tiny_types.h"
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
  kStringData = 6,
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

/// How many values, of a byte or more, the file holds.
int64_t stored_count(DataType type, const Shape& shape) {
  return packed_count(type, element_count(shape));
}

template <class T>
std::vector<T> gather(Bytes message, std::initializer_list<uint64_t> field_numbers, DataType type, const Shape& shape) {
  std::vector<T> values;
  for (const Field& field : Fields(message)) {
    if (std::ranges::count(field_numbers, field.number()) > 0) field.append_to(values);
  }
  if (std::ssize(values) != stored_count(type, shape)) {
    fail(ErrorKind::InvalidModel, "shape {} needs {} values, but there are {}", shape, stored_count(type, shape),
         values.size());
  }
  return values;
}

Tensor read_typed_fields(Bytes message, DataType type, const Shape& shape) {
  using namespace tensor_field;
  if (type == DataType::Float32) return {shape, gather<float>(message, {kFloatData}, type, shape)};
  if (type == DataType::Float64) return {shape, gather<double>(message, {kDoubleData}, type, shape)};
  if (type == DataType::String) return {shape, gather<std::string>(message, {kStringData}, type, shape)};

  // Every other type is stored as integers, of which the low bytes are the element.
  const std::vector<int64_t> values = gather<int64_t>(message, {kInt32Data, kInt64Data, kUInt64Data}, type, shape);
  Tensor tensor = Tensor::uninitialized(type, shape);
  const std::span bytes(view_of(tensor).data, tensor.byte_count());
  for (size_t index = 0; index < values.size(); ++index) {
    const int64_t value = type == DataType::Bool && values[index] != 0 ? 1 : values[index];
    std::memcpy(&bytes[index * size_of(type)], &value, size_of(type));
  }
  unpack_bits(type, bytes);
  return tensor;
}

Tensor read_raw(const ByteReader& reader, DataType type, const Shape& shape) {
  const size_t size = checked_byte_count(type, shape);
  const Memory memory = allocate_pages(size);
  const std::span bytes(memory.get(), size);
  reader(bytes.first(stored_count(type, shape) * size_of(type)));
  unpack_bits(type, bytes);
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

void replace(StoredTensor& tensor, const Tensor& replacement) {
  if (replacement.type() != tensor.type || replacement.shape() != tensor.shape) {
    fail(ErrorKind::InvalidArgument, "it is {}{}, so {} cannot replace it", tensor.type, tensor.shape, replacement);
  }
  if (!replacement.device().is_cpu()) fail(ErrorKind::InvalidArgument, "its replacement must be in the CPU's memory");
  tensor.read = [dense = replacement.is_dense() ? replacement : replacement.clone()] { return dense; };
}

/// Each value has one index into the flattened tensor, or one for each axis.
Tensor densify(const Tensor& values, const Tensor& indices, const Shape& shape) {
  const Shape limits = indices.rank() == 2 ? shape : Shape{element_count(shape)};
  const std::vector<int64_t> coordinates = integers_of(indices);
  if (std::ssize(coordinates) != values.element_count() * std::ssize(limits)) {
    fail(ErrorKind::InvalidModel, "indices {} do not fit values {}", indices, values);
  }
  Tensor dense = Tensor::zeros(values.type(), shape);
  auto coordinate = coordinates.begin();
  for (int64_t index = 0; index < values.element_count(); ++index) {
    int64_t place = 0;
    for (const int64_t limit : limits) {
      if (*coordinate < 0 || *coordinate >= limit)
        fail(ErrorKind::InvalidModel, "index {} is outside shape {}", *coordinate, shape);
      place = place * limit + *coordinate++;
    }
    visit_width(values.type(), [&]<class T>() {
      static_cast<T*>(dense.mutable_data())[place] = static_cast<const T*>(values.data())[index];
    });
  }
  return dense;
}

}  // namespace

StoredTensor read_tensor(Bytes message, Source& source, const std::map<std::string, Tensor>& replacements) {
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
    checked_byte_count(type, shape);
    if (const auto found = replacements.find(tensor.name); found != replacements.end())
      return replace(tensor, found->second);
    const size_t byte_count = stored_count(type, shape) * size_of(type);
    if (type == DataType::String && (is_external || raw_data))
      fail(ErrorKind::InvalidModel, "strings cannot be raw data");
    ByteReader reader;
    if (is_external) {
      require_byte_count(tensor, number_in(external, "length", byte_count), byte_count);
      tensor.data_file = external["location"];
      reader = source.external_reader(tensor.data_file, number_in(external, "offset", 0), byte_count);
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

StoredTensor read_sparse_tensor(Bytes message, Source& source) {
  enum { kValues = 1, kIndices = 2, kDenseDims = 3 };
  StoredTensor values;
  StoredTensor indices;
  std::vector<int64_t> dims;
  for (const Field& field : Fields(message)) {
    if (field.number() == kValues) values = read_tensor(field.bytes(), source);
    if (field.number() == kIndices) indices = read_tensor(field.bytes(), source);
    if (field.number() == kDenseDims) field.append_to(dims);
  }
  if (!values.read || !indices.read)
    fail(ErrorKind::InvalidModel, "sparse tensor '{}' lacks its values or indices", values.name);
  source.claim(checked_byte_count(values.type, dims));
  const auto read = [=] {
    return with_context([&] { return text("sparse tensor '{}'", values.name); },
                        [&] { return densify(values.read(), indices.read(), dims); });
  };
  return {values.name, values.type, dims, read};
}

}  // namespace ortolan::onnx
