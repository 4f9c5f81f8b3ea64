#include "runtime/results.h"

#include "base/types.h"
#include "kernels/copy.h"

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
                        std::optional<size_t> updated) {
  const Tensor& tensor = destination.tensor;
  if (!tensor || is_collection(tensor.type())) return false;
  if (!tensor.is_writable() || tensor.device() != Device{}) {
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

void detach(Tensor& output, Threads threads) {
  if (!output) return;
  const bool is_own = output.is_writable() && output.owner().use_count() == 1;
  if (is_collection(output.type())) {
    // ZipMap makes new maps, which share only their keys, and those are read-only.
    const bool is_zipped = is_own && output.element_count() > 0 && output.items()[0].type() == DataType::Map &&
                           output.items()[0].owner().use_count() == 1;
    if (!is_zipped) output = output.clone();
  } else if (!is_own) {
    output = dense_copy(output, threads);
  }
}

void deliver(const Tensor& result, NamedTensor& destination, Threads threads) {
  Tensor& tensor = destination.tensor;
  if (!tensor || !result || is_collection(result.type())) {
    const bool is_repeated = result.owner().use_count() != 1;
    tensor = is_repeated ? result.clone() : result;
    return;
  }
  if (tensor.type() != result.type() || tensor.shape() != result.shape()) {
    fail(ErrorKind::InvalidArgument, "output '{}' is {}, but the tensor given for it is {}", destination.name, result,
         tensor);
  }
  if (tensor.data() == result.data() || tensor.element_count() == 0) return;
  const View to = view_of(tensor);
  const View from = view_of(result);
  Copy(to, from)(threads);
}

}  // namespace ortolan
