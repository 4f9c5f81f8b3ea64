#include "runtime/devices.h"

#include <ortolan/device.h>

#include <charconv>

#include "base/process.h"
#include "base/types.h"
#include "kernels/conversion.h"
#include "kernels/copy.h"

namespace ortolan {
namespace {

Tensor filled_from(const Accelerator& accelerator, Tensor target, const Tensor& source) {
  const Tensor dense = source.is_dense() ? source : dense_copy(source, Threads(1));
  accelerator.copy(target.mutable_data(), dense.data(), dense.byte_count());
  return target;
}

void* cuda_back_end() {
  try {
    return open_library("libortolan_cuda.so");
  } catch (const Error& error) {
    fail(ErrorKind::Unsupported,
         "this Ortolan has no CUDA back end, which is built where a CUDA toolkit with cuDNN is found ({})",
         error.what());
  }
}

}  // namespace

bool is_cuda_installed() {
  try {
    reinterpret_cast<void (*)()>(find_symbol(cuda_back_end(), "ortolan_require_libraries"))();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::shared_ptr<const Accelerator> open_accelerator(const Options& options) {
  if (options.device.is_cpu()) return nullptr;
  auto* open = reinterpret_cast<OpenAccelerator*>(find_symbol(cuda_back_end(), "ortolan_open_accelerator"));
  return std::shared_ptr<const Accelerator>(open(ORTOLAN_VERSION, options));
}

Tensor uninitialized_on(const Accelerator& accelerator, DataType type, const Shape& shape) {
  const Memory memory = with_context([&] { return text("{}{}", type, shape); },
                                     [&] { return accelerator.allocate(checked_byte_count(type, shape)); });
  return Tensor::wrap_buffer(type, shape, memory.get(), memory, accelerator.device());
}

Tensor copy_to_device(const Accelerator& accelerator, const Tensor& tensor) {
  return filled_from(accelerator, uninitialized_on(accelerator, tensor.type(), tensor.shape()), tensor);
}

Tensor copy_to_host(const Accelerator& accelerator, const Tensor& tensor) {
  return filled_from(accelerator, Tensor::uninitialized(tensor.type(), tensor.shape()), tensor);
}

Tensor upload_in_order(const Accelerator& accelerator, const Tensor& weight, DataType type, const Axes& order) {
  Tensor turned = Tensor::wrap(weight.type(), permute(weight.shape(), order), permute(weight.strides(), order),
                               weight.data(), nullptr);
  if (!turned.is_dense()) turned = dense_copy(turned, Threads(1));
  if (type != weight.type()) {
    Tensor converted = Tensor::uninitialized(type, turned.shape());
    convert_quickly(weight.type(), view_of(turned).data, type, view_of(converted).data, turned.element_count());
    turned = std::move(converted);
  }
  const Tensor copy = copy_to_device(accelerator, turned);
  return Tensor::wrap(type, weight.shape(), dense_strides(weight.shape(), order), copy.data(), copy.owner(),
                      copy.device());
}

Device device_named(std::string_view name) {
  constexpr std::string_view kNumbered = "cuda:";
  if (name == "cpu") return {};
  Device device{Device::Kind::Cuda};
  if (name == "cuda") return device;
  const std::string_view number = name.starts_with(kNumbered) ? name.substr(kNumbered.size()) : "";
  const auto [end, error] = std::from_chars(number.begin(), number.end(), device.index);
  if (error == std::errc() && end == number.end() && device.index >= 0) return device;
  fail(ErrorKind::InvalidArgument, "the device is '{}', but must be cpu, cuda, or such as cuda:1", name);
}

void require_device(Device device) {
  open_accelerator({.device = device});
}

Tensor uninitialized_on(Device device, DataType type, const Shape& shape) {
  if (device.is_cpu()) return Tensor::uninitialized(type, shape);
  if (holds_objects(type)) fail(ErrorKind::InvalidArgument, "a GPU cannot hold a tensor of {}", type);
  return uninitialized_on(*open_accelerator({.device = device}), type, shape);
}

Tensor copy_to(Device device, const Tensor& tensor) {
  Tensor copy = uninitialized_on(device, tensor.type(), tensor.shape());
  copy_into(copy, tensor);
  return copy;
}

void copy_into(Tensor& target, const Tensor& source) {
  if (target.type() != source.type() || target.shape() != source.shape())
    fail(ErrorKind::InvalidArgument, "{} cannot be copied into {}", source, target);
  target.mutable_data();  // It throws for a view.
  const Device device = target.device().is_cpu() ? source.device() : target.device();
  if (device.is_cpu()) {
    const View to = view_of(target);
    const View from = view_of(source);
    return Copy(to, from)(Threads(1));
  }
  if (holds_objects(source.type()) || (!source.device().is_cpu() && !source.is_dense()))
    fail(ErrorKind::InvalidArgument, "on a GPU, {} must be dense numbers", source);
  const std::shared_ptr<const Accelerator> accelerator = open_accelerator({.device = device});
  accelerator->wait_for_caller();
  filled_from(*accelerator, target, source);
}

}  // namespace ortolan
