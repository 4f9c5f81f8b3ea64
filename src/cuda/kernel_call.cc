#include "cuda/kernel_call.h"

#include <bit>

#include "base/fail.h"

namespace ortolan::cuda {
namespace {

// Every member of prelude.cuh's Arguments has 8 bytes, so they are laid out here as a list of these.
using Words = std::vector<int64_t>;

constexpr size_t kNumberCount = 15;

void append_padded(std::span<const int64_t> values, size_t count, Words& words) {
  words.insert(words.end(), values.begin(), values.end());
  words.resize(words.size() + count - values.size());
}

void append_space(const MergedAxes& space, Words& words) {
  if (space.shape.size() > kMostDeviceAxes)
    fail(ErrorKind::Unsupported, "a GPU's kernels take at most {} axes", kMostDeviceAxes);
  words.insert(words.end(), {element_count(space.shape), std::ssize(space.shape)});
  append_padded(space.shape, kMostDeviceAxes, words);
  for (const Strides& strides : space.strides) append_padded(strides, kMostDeviceAxes, words);
}

}  // namespace

KernelCall::KernelCall(const Views& views, Shape shape, const Axes& order)
    : views(views), shape(std::move(shape)), order(order) {
  for (const View* view : views) strides.push_back(broadcast_strides(*view, this->shape));
}

Launch KernelCall::prepare(Queue& queue, const std::string& body) const {
  constexpr int64_t kWarp = 32;
  constexpr int64_t kBlockThreads = 256;
  constexpr int64_t kBlocksPerMultiprocessor = 32;
  Axes outer_axes;
  Axes inner_axes;
  for (const size_t axis : order)
    (row_axes && std::ranges::count(*row_axes, axis) > 0 ? inner_axes : outer_axes).push_back(axis);
  const MergedAxes outer = merge_axes(shape, strides, outer_axes);
  const int64_t together = row_axes ? kWarp : 1;
  const int64_t blocks = std::min(ceil_div(element_count(outer.shape) * together, kBlockThreads),
                                  queue.gpu().multiprocessors() * kBlocksPerMultiprocessor);
  if (blocks == 0) return [] {};

  Words words(strides.size());
  append_space(outer, words);
  append_space(merge_axes(shape, strides, inner_axes), words);
  append_padded(numbers, kNumberCount, words);
  words.insert(words.end(), {std::bit_cast<int64_t>(real), std::bit_cast<int64_t>(fault)});

  CUfunction kernel = queue.gpu().kernel(text(R"(
extern "C" __global__ void run(const __grid_constant__ Arguments<{0}> arguments) {{
  for_each_place<{1}>(arguments, [](const Place<{0}>& place) {{
{2}
  }});
}}
)",
                                              strides.size(), together, body));
  return [&queue, kernel, blocks, words, views = views]() mutable {
    for (size_t array = 0; array < views.size(); ++array) words[array] = std::bit_cast<int64_t>(views[array]->data);
    void* parameter = words.data();
    driver().launch(kernel, blocks, 1, 1, kBlockThreads, 1, 1, 0, queue.stream(), &parameter, nullptr);
  };
}

std::string_view type_in_kernels(DataType type) {
  using enum DataType;
  static const std::map<DataType, std::string_view> kNames{
      {Float32, "float"},    {Float16, "Half"},        {BFloat16, "BFloat16"}, {Bool, "bool"},
      {Int8, "signed char"}, {UInt8, "unsigned char"}, {Int16, "short"},       {UInt16, "unsigned short"},
      {Int32, "int"},        {UInt32, "unsigned"},     {Int64, "Int"},         {UInt64, "unsigned long long"}};
  const auto found = kNames.find(type);
  if (found == kNames.end()) fail(ErrorKind::Unsupported, "a GPU's kernels do not take {}", type);
  return found->second;
}

}  // namespace ortolan::cuda
