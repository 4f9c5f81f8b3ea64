#include <ortolan/tensor.h>

#include <cstring>

#include "base/fail.h"
#include "base/memory.h"
#include "base/view.h"

namespace ortolan {

Tensor Tensor::uninitialized(DataType type, Shape shape) {
  const size_t bytes = checked_byte_count(type, shape);
  auto memory = with_context([&] { return text("{}{}", type, shape); }, [&] { return allocate(bytes); });
  const void* data = memory.get();
  Strides strides = dense_strides(shape);
  Tensor tensor = wrap(type, std::move(shape), std::move(strides), data, std::move(memory));
  tensor.writable_ = true;
  return tensor;
}

Tensor Tensor::zeros(DataType type, Shape shape) {
  Tensor tensor = uninitialized(type, std::move(shape));
  std::memset(tensor.mutable_data(), 0, tensor.byte_count());
  return tensor;
}

Tensor Tensor::wrap(DataType type, Shape shape, Strides strides, const void* data, std::shared_ptr<const void> owner,
                    Device device) {
  if (size_of(type) == 0) fail(ErrorKind::InvalidArgument, "a tensor cannot hold elements of type {}", type);
  if (checked_byte_count(type, shape) > 0 && data == nullptr) {
    fail(ErrorKind::InvalidArgument, "the data of {}{} is a null pointer", type, shape);
  }
  if (strides.size() != shape.size()) {
    fail(ErrorKind::InvalidArgument, "shape {} needs one stride for each axis, not {}", shape, strides);
  }
  Tensor tensor;
  tensor.type_ = type;
  tensor.shape_ = std::move(shape);
  tensor.strides_ = std::move(strides);
  tensor.data_ = data;
  tensor.owner_ = std::move(owner);
  tensor.device_ = device;
  return tensor;
}

Tensor Tensor::view_elements(DataType type, Shape shape, const void* data, size_t count) {
  const size_t needed = checked_byte_count(type, shape) / size_of(type);
  if (count != needed) {
    const bool counted_bytes = count == needed * size_of(type);
    fail(ErrorKind::InvalidArgument, "shape {} needs {} elements, but {} of {} were given{}", shape, needed, count,
         type, counted_bytes ? "; that is their size in bytes" : "");
  }
  Strides strides = dense_strides(shape);
  return wrap(type, std::move(shape), std::move(strides), data, nullptr);
}

int64_t Tensor::element_count() const {
  return *this ? ortolan::element_count(shape_) : 0;
}

bool Tensor::is_dense() const {
  return ortolan::is_dense(shape_, strides_, row_major_order(rank()));
}

void Tensor::require_on_host() const {
  if (device_ != Device{}) fail(ErrorKind::InvalidArgument, "{} is not in the CPU's memory", *this);
}

void Tensor::require_dense(DataType type) const {
  if (type != type_) fail(ErrorKind::InvalidArgument, "a tensor of {} cannot be read as {}", type_, type);
  require_on_host();
  if (!is_dense()) fail(ErrorKind::InvalidArgument, "{} has strides {}; clone() makes it dense", *this, strides_);
}

void* Tensor::mutable_data() {
  if (!writable_) fail(ErrorKind::InvalidArgument, "{} is a view, which is read-only; clone() copies it", *this);
  return const_cast<void*>(data_);
}

Tensor Tensor::clone() const {
  if (!*this) return {};
  require_on_host();
  Tensor copy = uninitialized(type_, shape_);
  const auto* from = static_cast<const std::byte*>(data_);
  auto* to = static_cast<std::byte*>(copy.mutable_data());
  const auto width = static_cast<int64_t>(size_of(type_));
  const int64_t count = element_count();
  const int64_t run = is_dense() ? count : strides_.back() == 1 ? shape_.back() : 1;
  for (int64_t index = 0; index < count; index += run) {
    std::memcpy(to + index * width, from + offset_of(index, shape_, strides_, rank()) * width, run * width);
  }
  return copy;
}

std::string to_string(const Shape& shape) {
  return text("[{}]", join(shape));
}

std::string to_string(const Tensor& tensor) {
  return tensor ? text("{}{}", tensor.type(), tensor.shape()) : "nothing";
}

}  // namespace ortolan
