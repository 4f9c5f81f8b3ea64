#include "graph/inference.h"

#include "base/convert.h"
#include "kernels/copy.h"

namespace ortolan {

TensorInfo TensorInfo::of(Tensor tensor) {
  TensorInfo info;
  info.type = tensor.type();
  info.shape = to_dims(tensor.shape());
  info.data = std::move(tensor);
  return info;
}

TensorInfo TensorInfo::of(const Port& port) {
  TensorInfo info{port.type};
  if (is_collection(port.type)) {
    info.shape = {port.type == DataType::Map ? 2 : Dim::unknown()};
    info.item = std::make_shared<TensorInfo>(
        TensorInfo{port.parts.back().type, std::nullopt, std::nullopt, of(port.parts.back()).item});
  } else if (port.dimensions) {
    Dims& shape = info.shape.emplace();
    for (const Dimension& dimension : *port.dimensions)
      shape.push_back(dimension.size ? *dimension.size : Dim::unknown());
  }
  return info;
}

double TensorInfo::least_elements() const {
  double count = 1;
  for (const Dim& size : shape.value_or(Dims())) count *= size.is_number() ? static_cast<double>(size.number()) : 1;
  return count;
}

TensorInfo TensorInfo::without_symbols() const {
  TensorInfo plain{type, shape, std::nullopt, item};
  if (plain.shape) std::ranges::replace_if(*plain.shape, std::not_fn(&Dim::is_number), Dim::unknown());
  return plain;
}

Port TensorInfo::as_port(std::string name) const {
  Port port{std::move(name), type};
  if (!shape) return port;
  std::vector<Dimension>& dimensions = port.dimensions.emplace();
  for (const Dim& dim : *shape) dimensions.push_back({dim.is_number() ? std::optional(dim.number()) : std::nullopt});
  return port;
}

bool TensorInfo::is_followed() const {
  if (!has_fixed_shape() || shape->size() > 1) return false;
  return (IndexTypes::contains(type) || type == DataType::Bool) && product(*shape).number() <= kMostFollowedElements;
}

std::string to_string(const TensorInfo& info) {
  return info.shape ? text("{}{}", info.type, *info.shape) : text("{}", info.type);
}

bool Inputs::ranks_are_known() const {
  return std::ranges::all_of(infos_, [](const TensorInfo* info) { return info == nullptr || info->shape; });
}

Tensor Inputs::dense(size_t index) const {
  const Tensor& tensor = info(index).data;
  return tensor.is_dense() ? tensor : dense_copy(tensor, Threads(1));
}

Dim Inputs::dim(size_t index) const {
  require(may_equal(product(shape(index)), 1), "input {} must be a single number", index);
  const std::optional<Dims> values = dims(index);
  return values ? (*values)[0] : Dim::unknown();
}

const Tensor* Inputs::constant(size_t index) const {
  return has(index) && info(index).data && !info(index).data_varies ? &info(index).data : nullptr;
}

const Tensor* Inputs::data(size_t index) const {
  if (!has(index)) return nullptr;
  read_ |= bit_of(index);
  lacked_data_ |= !info(index).data;
  return info(index).data ? &info(index).data : nullptr;
}

std::optional<Dims> Inputs::dims(size_t index) const {
  if (!has(index)) return std::nullopt;
  if (info(index).contents) return info(index).contents;
  const Tensor* tensor = data(index);
  if (tensor == nullptr) {
    if (!info(index).is_followed()) return std::nullopt;
    return Dims(product(shape(index)).number(), Dim::unknown());
  }
  const std::vector<int64_t> values = integers_of(*tensor);
  return Dims(values.begin(), values.end());
}

std::optional<Shape> Inputs::numbers(size_t index) const {
  const std::optional<Dims> values = dims(index);
  if (!values || !all_numbers(*values)) return std::nullopt;
  return to_shape(*values);
}

void Inputs::require_type(size_t index, bool (*is_allowed)(DataType)) const {
  if (has(index) && !is_allowed(type(index))) {
    fail(ErrorKind::Unsupported, "{} is not supported for input {}", type(index), index);
  }
}

void Inputs::require_same_type(size_t first, size_t last) const {
  for (size_t index = first + 1; index < std::min(last, count()); ++index) {
    if (has(index) && type(index) != type(first)) {
      fail(ErrorKind::InvalidModel, "inputs {} and {} must have the same type", first, index);
    }
  }
}

void Inference::set_type(DataType type, size_t output) {
  if (output < output_count()) outputs_[output]->type = type;
}

void Inference::set_shape(Dims shape, size_t output) {
  for (const Dim& dim : shape) {
    if (!may_reach(dim, 0)) fail(ErrorKind::Computation, "the output would have the negative size {}", dim.number());
  }
  if (output < output_count()) outputs_[output]->shape = std::move(shape);
}

size_t resolve_axis(int64_t axis, size_t rank) {
  const auto limit = static_cast<int64_t>(rank);
  require(axis >= -limit && axis < limit, "there is no axis {} in a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + limit : axis;
}

SmallVector<size_t> resolve_axes(const Shape& axes, size_t rank) {
  SmallVector<size_t> resolved;
  for (const int64_t axis : axes) {
    const size_t index = resolve_axis(axis, rank);
    require(std::ranges::count(resolved, index) == 0, "the axes {} name axis {} twice", axes, index);
    resolved.push_back(index);
  }
  return resolved;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  const bool a_is_longer = a.size() >= b.size();
  const Dims& shorter = a_is_longer ? b : a;
  Dims result = a_is_longer ? a : b;
  for (size_t i = 0; i < shorter.size(); ++i) {
    Dim& dim = result[result.size() - shorter.size() + i];
    const bool fits = may_equal(dim, shorter[i]) || dim == 1 || shorter[i] == 1;
    require(fits, "shapes {} and {} cannot be broadcast together: sizes {} and {} differ", a, b, dim, shorter[i]);
    dim = broadcast(dim, shorter[i]);
  }
  return result;
}

bool may_broadcast_to(const Dims& shape, const Dims& target) {
  if (shape.size() > target.size()) return false;
  const auto fits = [](const Dim& dim, const Dim& wanted) { return dim == 1 || may_equal(dim, wanted); };
  return std::equal(shape.begin(), shape.end(), target.end() - shape.size(), fits);
}

}  // namespace ortolan
