#include "runtime/ports.h"

#include "base/types.h"
#include "base/view.h"

namespace ortolan {
namespace {

bool fits(const std::vector<Dimension>& dimensions, const Shape& shape) {
  return std::ranges::equal(dimensions, shape, [](const Dimension& dimension, int64_t size) {
    return dimension.size.value_or(size) == size;
  });
}

std::string type_advice(const Port& port, const Tensor& tensor) {
  if (tensor.type() == DataType::UInt8 && port.type == DataType::Float32) {
    return "convert it to float32, and if it holds pixels, scale them as the model was trained, such as from 0-255 to "
           "0-1";
  }
  return text("convert it to {}", port.type);
}

std::string shape_advice(const std::vector<Dimension>& dimensions, const Shape& shape) {
  Shape batched = shape;
  batched.insert(0, 1);
  if (fits(dimensions, batched)) return "add a batch axis of size 1 at the front";
  if (shape.size() != dimensions.size()) return text("it needs {} axes, not {}", dimensions.size(), shape.size());
  if (shape.size() == 4) {
    if (fits(dimensions, permute(shape, {0, 3, 1, 2})))
      return "the channels seem to be last; transpose it by (0, 3, 1, 2)";
    if (fits(dimensions, permute(shape, {0, 2, 3, 1})))
      return "the channels seem to be first; transpose it by (0, 2, 3, 1)";
  }
  size_t axis = 0;
  while (dimensions[axis].size.value_or(shape[axis]) == shape[axis]) ++axis;
  return text("axis {} must have size {}", axis, dimensions[axis].size.value_or(0));
}

/// What is wrong with `tensor`; empty if nothing is.
std::string advice_for(const Port& port, const Tensor& tensor, Device device = {}) {
  if (!tensor) return port.is_optional ? "" : "give it a tensor";
  if (tensor.type() != port.type) return type_advice(port, tensor);
  if (!port.admits(tensor.shape())) return shape_advice(*port.dimensions, tensor.shape());
  if (!tensor.device().is_cpu() && tensor.device() != device) return "it is on another device than the model; copy it";
  if (!tensor.device().is_cpu() && (!tensor.is_dense() || holds_objects(port.type)))
    return "on a device, it must be dense numbers";
  if (!is_collection(port.type) || port.parts.empty()) return "";

  for (size_t index = 0; index < tensor.items().size(); ++index) {
    // Files often declare a shape for the items of a sequence that only some of them have.
    Port part = port.parts[std::min(index, port.parts.size() - 1)];
    part.dimensions.reset();
    const std::string advice = advice_for(part, tensor.items()[index]);
    if (!advice.empty()) return text("it holds {}; {}", tensor.items()[index], advice);
  }
  return "";
}

void check(const Port& port, const Tensor& tensor, Device device) {
  const std::string advice = advice_for(port, tensor, device);
  if (!advice.empty())
    fail(ErrorKind::InvalidArgument, "input '{}' is {}, but the model takes {}: {}", port.name, tensor, port, advice);
}

}  // namespace

Shape Port::shape(const std::map<std::string, int64_t>& free_sizes) const {
  if (!dimensions) fail(ErrorKind::InvalidArgument, "the model does not say how many axes '{}' has", name);
  Shape shape;
  for (const Dimension& dimension : *dimensions) {
    const auto given = free_sizes.find(dimension.name);
    if (!dimension.size && given == free_sizes.end()) {
      fail(ErrorKind::InvalidArgument, "axis {} of '{}', {}, is free: give its size under the name '{}'", shape.size(),
           name, *this, dimension.name);
    }
    shape.push_back(dimension.size ? *dimension.size : given->second);
  }
  return shape;
}

bool Port::admits(const Shape& shape) const {
  return !dimensions || fits(*dimensions, shape);
}

std::string to_string(const Port& port) {
  if (port.is_optional) return text("optional {}", Port{port.name, port.type, port.dimensions, port.parts});
  if (is_collection(port.type) && port.parts.empty()) return std::string(name_of(port.type));
  if (port.type == DataType::Sequence) return text("sequence of {}", join(port.parts));
  if (port.type == DataType::Map)
    return text("map of {}", join(port.parts, " to ", [](const Port& part) { return name_of(part.type); }));
  if (!port.dimensions) return text("{}[...]", port.type);
  const auto show = [](const Dimension& dimension) {
    if (dimension.size) return std::to_string(*dimension.size);
    return dimension.name.empty() ? "?" : dimension.name;
  };
  return text("{}[{}]", port.type, join(*port.dimensions, ", ", show));
}

Ports::Ports(std::vector<Port> ports, std::string_view kind) : ports_(std::move(ports)), kind_(kind) {
  for (size_t index = 0; index < ports_.size(); ++index) indices_.emplace(ports_[index].name, index);
}

std::string Ports::listing() const {
  if (ports_.empty()) return text("the model has no {}s", kind_);
  return text("the model's {}s are {}", kind_,
              join(ports_, ", ", [](const Port& port) { return text("'{}' {}", port.name, port); }));
}

size_t Ports::index_of(const std::string& name) const {
  const auto found = indices_.find(name);
  if (found == indices_.end()) fail(ErrorKind::InvalidArgument, "there is no {} '{}'; {}", kind_, name, listing());
  return found->second;
}

SmallVector<const Tensor*> Ports::arrange(const std::vector<NamedTensor>& tensors, Device device) const {
  SmallVector<const Tensor*> arranged(ports_.size(), nullptr);
  for (const auto& [name, tensor] : tensors) {
    const size_t index = index_of(name);
    if (arranged[index] != nullptr) fail(ErrorKind::InvalidArgument, "{} '{}' is given twice", kind_, name);
    check(ports_[index], tensor, device);
    arranged[index] = &tensor;
  }
  static const Tensor kNothing;
  for (size_t index = 0; index < ports_.size(); ++index) {
    if (arranged[index] == nullptr && ports_[index].is_optional) arranged[index] = &kNothing;
    if (arranged[index] == nullptr)
      fail(ErrorKind::InvalidArgument, "{} '{}' is missing; {}", kind_, ports_[index].name, listing());
  }
  return arranged;
}

NamedAxes::NamedAxes(const std::vector<Port>& inputs) : ports_(inputs) {
  std::unordered_map<std::string_view, Place> firsts;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (!inputs[input].dimensions || inputs[input].is_optional) continue;
    for (size_t axis = 0; axis < inputs[input].dimensions->size(); ++axis) {
      const Dimension& dimension = (*inputs[input].dimensions)[axis];
      if (dimension.size || !dimension.is_named()) continue;
      const Place first = firsts.emplace(dimension.name, Place{input, axis}).first->second;
      if (first.input != input) twins_.emplace_back(first, Place{input, axis});
    }
  }
}

void NamedAxes::compare(std::span<const Tensor* const> inputs, std::vector<std::string>& warnings) const {
  if (has_warned_.load(std::memory_order_relaxed)) return;
  const auto size_at = [&](const Place& place) { return inputs[place.input]->shape()[place.axis]; };
  for (const auto& [first, second] : twins_) {
    if (size_at(first) == size_at(second) || has_warned_.exchange(true)) continue;
    warnings.push_back(
        text("the model gives the name '{}' to axis {} of input '{}' and to axis {} of input '{}', but their sizes are "
             "{} and {}",
             (*ports_[first.input].dimensions)[first.axis].name, first.axis, ports_[first.input].name, second.axis,
             ports_[second.input].name, size_at(first), size_at(second)));
  }
}

}  // namespace ortolan
