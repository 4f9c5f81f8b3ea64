#include "runtime/results.h"

#include "base/types.h"
#include "kernels/copy.h"
#include "runtime/devices.h"

namespace ortolan {
namespace {

/// The addresses from a tensor's lowest byte to just after its highest.
std::pair<intptr_t, intptr_t> extent_of(const Tensor& tensor) {
  const auto size = static_cast<int64_t>(size_of(tensor.type()));
  auto low = reinterpret_cast<intptr_t>(tensor.data());
  intptr_t high = low + size;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t reach = (tensor.shape()[axis] - 1) * tensor.strides()[axis] * size;
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

bool overlap(const Tensor& a, const Tensor& b) {
  if (is_collection(b.type()))
    return std::ranges::any_of(b.items(), [&](const Tensor& item) { return overlap(a, item); });
  const auto [a_low, a_high] = extent_of(a);
  const auto [b_low, b_high] = extent_of(b);
  return a_low < b_high && b_low < a_high;
}

}  // namespace

bool can_write_directly(const NamedTensor& destination, std::span<const Tensor* const> inputs,
                        std::optional<size_t> updated, Device device) {
  const Tensor& tensor = destination.tensor;
  if (!tensor || is_collection(tensor.type())) return false;
  if (!tensor.device().is_cpu() && (tensor.device() != device || holds_objects(tensor.type())))
    fail(ErrorKind::InvalidArgument, "output '{}' cannot be written to that device", destination.name);
  if (!tensor.is_writable()) {
    fail(ErrorKind::InvalidArgument,
         "output '{}' cannot be written to a read-only view; Tensor::buffer() makes one that can", destination.name);
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& input = *inputs[index];
    const bool is_updated = index == updated && input.data() == tensor.data() && input.shape() == tensor.shape() &&
                            input.strides() == tensor.strides();
    if (!is_updated && overlap(tensor, input)) return false;
  }
  return true;
}

void Delivery::detach(Tensor& output) const {
  if (!output) return;
  const bool is_own = output.is_writable() && output.owner().use_count() == 1;
  if (is_collection(output.type())) {
    // ZipMap makes new maps, which share only their keys, and those are read-only.
    const bool is_zipped = is_own && output.element_count() > 0 && output.items()[0].type() == DataType::Map &&
                           output.items()[0].owner().use_count() == 1;
    if (!is_zipped) output = output.clone();
  } else if (!is_own) {
    output = output.device().is_cpu() ? dense_copy(output, threads) : copy_to_device(*accelerator, output);
  }
}

void Delivery::deliver(const Tensor& result, NamedTensor& destination) const {
  Tensor& tensor = destination.tensor;
  if (!tensor || !result || is_collection(result.type())) {
    const bool is_repeated = result.owner().use_count() != 1;
    const bool goes_to_device =
        prefers_device && accelerator != nullptr && result && !holds_objects(result.type()) && !is_tiny(result.type());
    if (goes_to_device) {
      tensor = is_repeated || result.device().is_cpu() ? copy_to_device(*accelerator, result) : result;
    } else if (!result.device().is_cpu()) {
      tensor = copy_to_host(*accelerator, result);
    } else {
      tensor = is_repeated ? result.clone() : result;
    }
    return;
  }
  if (tensor.type() != result.type() || tensor.shape() != result.shape()) {
    fail(ErrorKind::InvalidArgument, "output '{}' is {}, but the tensor given for it is {}", destination.name, result,
         tensor);
  }
  if (tensor.data() == result.data() || tensor.element_count() == 0) return;
  if (!tensor.device().is_cpu() || !result.device().is_cpu())
    return accelerator->copy(tensor.mutable_data(), result.data(), result.byte_count());
  const View to = view_of(tensor);
  const View from = view_of(result);
  Copy(to, from)(threads);
}

}  // namespace ortolan
