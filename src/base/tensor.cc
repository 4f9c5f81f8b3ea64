#include <ortolan/tensor.h>

#include <cstring>

#include "base/budget.h"
#include "base/fail.h"
#include "base/memory.h"
#include "base/types.h"
#include "base/view.h"

namespace ortolan {
namespace {

template <class T>
std::shared_ptr<void> construct(size_t count) {
  struct Objects {
    explicit Objects(size_t count) : share(count * sizeof(T)), all(count) {}

    Reservation share;
    std::vector<T> all;
  };
  const auto objects = std::make_shared<Objects>(std::max<size_t>(count, 1));
  return {objects, objects->all.data()};
}

std::shared_ptr<void> allocate_elements(DataType type, size_t bytes) {
  if (type == DataType::String) return construct<std::string>(bytes / size_of(type));
  if (is_collection(type)) return construct<Tensor>(bytes / size_of(type));
  return allocate(bytes);
}

}  // namespace

Tensor Tensor::uninitialized(DataType type, Shape shape) {
  const size_t bytes = checked_byte_count(type, shape);
  auto memory = with_context([&] { return text("{}{}", type, shape); }, [&] { return allocate_elements(type, bytes); });
  void* data = memory.get();
  return wrap_buffer(type, std::move(shape), data, std::move(memory));
}

Tensor Tensor::wrap_buffer(DataType type, Shape shape, void* data, std::shared_ptr<const void> owner, Device device) {
  Strides strides = dense_strides(shape);
  Tensor tensor = wrap(type, std::move(shape), std::move(strides), data, std::move(owner), device);
  tensor.writable_ = true;
  return tensor;
}

Tensor Tensor::zeros(DataType type, Shape shape) {
  Tensor tensor = uninitialized(type, std::move(shape));
  if (!holds_objects(type)) std::memset(tensor.mutable_data(), 0, tensor.byte_count());
  return tensor;
}

Tensor Tensor::sequence(std::vector<Tensor> items) {
  Tensor sequence = uninitialized(DataType::Sequence, {std::ssize(items)});
  std::ranges::move(items, static_cast<Tensor*>(sequence.mutable_data()));
  return sequence;
}

Tensor Tensor::map(Tensor keys, Tensor values) {
  if (keys.rank() != 1 || keys.shape() != values.shape()) {
    fail(ErrorKind::InvalidArgument, "a map needs two lists of one length, not {} and {}", keys, values);
  }
  Tensor map = uninitialized(DataType::Map, {2});
  auto* parts = static_cast<Tensor*>(map.mutable_data());
  parts[0] = std::move(keys);
  parts[1] = std::move(values);
  return map;
}

std::span<const Tensor> Tensor::items() const& {
  if (!is_collection(type_)) fail(ErrorKind::InvalidArgument, "{} is not a sequence or a map", *this);
  return {static_cast<const Tensor*>(data_), static_cast<size_t>(element_count())};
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
  if (!device_.is_cpu()) fail(ErrorKind::InvalidArgument, "{} is not in the CPU's memory", *this);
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
  if (is_collection(type_)) {
    std::ranges::transform(items(), static_cast<Tensor*>(copy.mutable_data()), &Tensor::clone);
    return copy;
  }
  const int64_t count = element_count();
  const int64_t run = is_dense() ? count : strides_.back() == 1 ? shape_.back() : 1;
  visit_width(type_, [&]<class T>() {
    for (int64_t index = 0; index < count; index += run) {
      const T* from = static_cast<const T*>(data_) + offset_of(index, shape_, strides_, rank());
      std::copy_n(from, run, static_cast<T*>(copy.mutable_data()) + index);
    }
  });
  return copy;
}

std::string to_string(const Shape& shape) {
  return text("[{}]", join(shape));
}

std::string to_string(const Tensor& tensor) {
  if (tensor.type() == DataType::Map) return text("map[{}]", tensor.items()[0].element_count());
  return tensor ? text("{}{}", tensor.type(), tensor.shape()) : "nothing";
}

}  // namespace ortolan
