#include "base/convert.h"

#include "base/view.h"

namespace ortolan {
namespace {

template <class To>
void convert_elements(const Tensor& tensor, To* to) {
  const int64_t count = tensor.element_count();
  const bool is_dense = tensor.is_dense();
  Convertible::visit(tensor.type(), [&]<class From>() {
    const auto* data = static_cast<const From*>(tensor.data());
    for (int64_t i = 0; i < count; ++i) {
      to[i] = convert<To>(data[is_dense ? i : offset_of(i, tensor.shape(), tensor.strides(), tensor.rank())]);
    }
  });
}

template <class To>
std::vector<To> elements_as(const Tensor& tensor) {
  std::vector<To> elements(tensor.element_count());
  convert_elements(tensor, elements.data());
  return elements;
}

}  // namespace

Tensor Tensor::cast(DataType type) const {
  require_on_host();
  Tensor converted = uninitialized(type, shape_);
  Convertible::visit(type, [&]<class To>() { convert_elements(*this, converted.mutable_values<To>().data()); });
  return converted;
}

std::vector<double> doubles_of(const Tensor& tensor) {
  return elements_as<double>(tensor);
}

std::vector<int64_t> integers_of(const Tensor& tensor) {
  return elements_as<int64_t>(tensor);
}

}  // namespace ortolan
