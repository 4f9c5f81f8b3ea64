#pragma once

#include <ortolan/data_type.h>
#include <ortolan/export.h>
#include <ortolan/small_vector.h>

#include <memory>
#include <span>
#include <string>
#include <type_traits>

namespace ortolan {

using Shape = SmallVector<int64_t>;

/// The distance between neighbours along each axis, in elements.
using Strides = SmallVector<int64_t>;

/// Where a tensor's elements are.
struct Device {
  enum class Kind { Cpu, Cuda };

  Kind kind = Kind::Cpu;
  int index = 0;

  bool is_cpu() const { return kind == Kind::Cpu; }

  friend bool operator==(const Device&, const Device&) = default;
};

/// The element type of a vector, an array or a span.
template <class Container>
using ElementOf = std::remove_cvref_t<decltype(*std::data(std::declval<Container&>()))>;

template <class Container>
concept ElementContainer = Element<ElementOf<Container>>;

/// An n-dimensional array. Copies of a Tensor share its elements; clone() makes new ones.
///
/// The element type and count are taken from the container that holds the data, never stated apart from it.
class ORTOLAN_API Tensor {
 public:
  /// No tensor at all, which is also an empty optional: converts to false.
  Tensor() = default;

  /// Copies `values`, given in row-major order.
  template <ElementContainer Container>
  Tensor(Shape shape, const Container& values) : Tensor(view(std::move(shape), values).clone()) {}

  template <Element T>
  Tensor(Shape shape, std::initializer_list<T> values)
      : Tensor(std::move(shape), std::span<const T>(values.begin(), values.size())) {}

  static Tensor zeros(DataType type, Shape shape);
  static Tensor uninitialized(DataType type, Shape shape);

  static Tensor sequence(std::vector<Tensor> items);

  /// `keys` and `values` are lists of one length.
  static Tensor map(Tensor keys, Tensor values);

  /// Reads `values` in place, so they must outlive the tensor. A temporary vector does not compile.
  template <ElementContainer Container>
  static Tensor view(Shape shape, Container&& values)
    requires std::ranges::borrowed_range<Container>
  {
    return view_elements(data_type_of<ElementOf<Container>>(), std::move(shape), std::data(values), std::size(values));
  }

  /// The same for memory that may be written, such as by Model::run_into().
  template <ElementContainer Container>
  static Tensor buffer(Shape shape, Container&& values)
    requires std::ranges::borrowed_range<Container>
  {
    const Tensor checked = view(std::move(shape), values);
    return wrap_buffer(checked.type(), checked.shape(), std::data(values), nullptr);
  }

  /// Reads another library's array in place, keeping `owner` alive. Nothing can check that the memory matches.
  static Tensor wrap(DataType type, Shape shape, Strides strides, const void* data, std::shared_ptr<const void> owner,
                     Device device = {});

  /// The same for a dense array that may be written.
  static Tensor wrap_buffer(DataType type, Shape shape, void* data, std::shared_ptr<const void> owner,
                            Device device = {});

  explicit operator bool() const { return type_ != DataType::Undefined; }

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  const Strides& strides() const { return strides_; }
  Device device() const { return device_; }
  size_t rank() const { return shape_.size(); }
  int64_t element_count() const;
  size_t byte_count() const { return static_cast<size_t>(element_count()) * size_of(type_); }

  /// Whether the elements lie in row-major order without gaps, as in every tensor that Ortolan makes.
  bool is_dense() const;

  /// The elements of a dense tensor of T. Does not compile on a temporary, whose elements would be gone.
  template <Element T>
  std::span<const T> values() const& {
    require_dense(data_type_of<T>());
    return {static_cast<const T*>(data_), static_cast<size_t>(element_count())};
  }

  template <Element T>
  void values() const&& = delete;

  /// The same for writing, which a view does not allow.
  template <Element T>
  std::span<T> mutable_values() & {
    require_dense(data_type_of<T>());
    return {static_cast<T*>(mutable_data()), static_cast<size_t>(element_count())};
  }

  /// The items of a sequence; or the keys of a map, and then its values.
  std::span<const Tensor> items() const&;
  void items() const&& = delete;

  const void* data() const { return data_; }
  void* mutable_data();
  bool is_writable() const { return writable_; }

  /// What keeps the elements alive; null for a view.
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// A dense copy that owns its elements.
  Tensor clone() const;

  /// The same with each element converted, as by ONNX's Cast.
  Tensor cast(DataType type) const;

 private:
  static Tensor view_elements(DataType type, Shape shape, const void* data, size_t count);
  void require_dense(DataType type) const;
  void require_on_host() const;

  DataType type_ = DataType::Undefined;
  Shape shape_;
  Strides strides_;
  const void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  Device device_;
  bool writable_ = false;
};

/// Such as "[1, 3, 224, 224]".
ORTOLAN_API std::string to_string(const Shape& shape);

/// Such as "float32[1, 3, 224, 224]".
ORTOLAN_API std::string to_string(const Tensor& tensor);

}  // namespace ortolan
