#include "cuda/kernel_call.h"

#include <bit>

#include "base/fail.h"
#include "base/types.h"

namespace ortolan::cuda {
namespace {

static_assert(kMostAxes == kMostDeviceAxes);

constexpr int64_t kLongestSide = 1 << 28;

void append_reversed(std::span<const int64_t> values, Words& words) {
  words.insert(words.end(), values.rbegin(), values.rend());
  words.resize(words.size() + kMostAxes - values.size());
}

/// As a Space.
void append_loops(const MergedAxes& loops, int pack, Words& words) {
  if (loops.shape.size() > kMostAxes) fail(ErrorKind::Unsupported, "a GPU's kernels take at most {} axes", kMostAxes);
  Shape sizes = loops.shape;
  sizes.back() = ceil_div(sizes.back(), pack);
  words.insert(words.end(), {element_count(sizes), loops.shape.back(), std::ssize(sizes)});
  append_reversed(sizes, words);
  for (int64_t& size : sizes) size = static_cast<int64_t>(UINT64_MAX / std::max<uint64_t>(size, 1));
  append_reversed(sizes, words);
  for (const Strides& strides : loops.strides) append_reversed(strides, words);
}

void launch(const Queue& queue, CUfunction function, int threads, const Grid& grid, void* arguments) {
  const auto narrowed = [](int64_t count) { return static_cast<unsigned>(count); };
  std::array<CUlaunchAttribute, 2> attributes{};
  attributes[0].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  attributes[0].value.programmaticStreamSerializationAllowed = 1;
  attributes[1].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  attributes[1].value.clusterDim = {narrowed(grid.blocks_per_cluster), 1, 1};
  const unsigned count = !queue.gpu().is_hopper_or_newer() ? 0 : grid.blocks_per_cluster > 1 ? 2 : 1;
  const CUlaunchConfig config{
      narrowed(grid.blocks), 1,    1, narrowed(threads), 1, 1, narrowed(grid.shared_bytes), queue.stream(),
      attributes.data(),     count};
  driver().launch(&config, function, &arguments, nullptr);
}

}  // namespace

Launch launch_of(Queue& queue, const KernelSource& source, Grid grid, Views arrays, Words arguments) {
  const KernelStore::Kernel& kernel = queue.gpu().kernels().order(source);
  if (grid.blocks == 0) return [] {};
  return [&queue, &kernel, grid, arrays = std::move(arrays), arguments = std::move(arguments),
          function = CUfunction{}]() mutable {
    if (function == nullptr) function = queue.gpu().kernels().function_of(kernel);
    for (size_t array = 0; array < arrays.size(); ++array)
      arguments[array] = arrays[array] != nullptr ? std::bit_cast<int64_t>(arrays[array]->data) : 0;
    launch(queue, function, kernel.threads, grid, arguments.data());
  };
}

KernelCall::KernelCall(const Views& views, Shape shape) : shape(std::move(shape)) {
  for (const View* view : views) add(view, view != nullptr ? broadcast_strides(*view, this->shape) : Strides());
}

void KernelCall::add(const View* view, Strides own_strides) {
  views.push_back(view);
  own_strides.resize(shape.size(), 0);
  strides.push_back(std::move(own_strides));
}

MergedAxes KernelCall::loops(const Axes& axes) const {
  MergedAxes merged = merge_axes(shape, strides, axes);
  if (!merged.shape.empty()) return merged;
  return {{1}, SmallVector<Strides, 4>(strides.size(), Strides{0})};
}

std::string KernelCall::type_of_arguments(std::string_view settings) const {
  return text("Arguments<{}, {}>", views.size(), settings);
}

Words KernelCall::arguments(const MergedAxes& outer, int outer_pack, const MergedAxes& inner, int inner_pack,
                            const Words& settings) const {
  Words words(views.size());
  append_loops(outer, outer_pack, words);
  append_loops(inner, inner_pack, words);
  words.insert(words.end(), settings.begin(), settings.end());
  return words;
}

Launch KernelCall::for_each_place(Queue& queue, const KernelSource& source, const MergedAxes& outer, int pack,
                                  const Words& settings) const {
  const Grid grid{blocks_for(queue, ceil_div(pack_count(outer, pack), kBlockThreads))};
  return launch_of(queue, source, grid, views, arguments(outer, pack, loops({}), 1, settings));
}

int64_t pack_count(const MergedAxes& loops, int pack) {
  return element_count(loops.shape, 0, loops.shape.size() - 1) * ceil_div(loops.shape.back(), pack);
}

int64_t blocks_for(const Queue& queue, int64_t wanted) {
  constexpr int64_t kBlocksPerMultiprocessor = 64;
  return std::min(wanted, queue.gpu().multiprocessors() * kBlocksPerMultiprocessor);
}

int pack_for(const View& out) {
  return size_of(out.type) <= 2 ? 8 : 4;
}

Divisor divisor_of(int64_t value) {
  const auto wide = static_cast<uint64_t>(value);
  const auto shift = static_cast<unsigned>(std::bit_width(wide - 1));
  return {static_cast<unsigned>(value), static_cast<unsigned>(((std::bit_ceil(wide) - wide) << 32) / wide + 1), shift};
}

bool has_whole_packs(const View& view, size_t axis, int64_t bytes) {
  uint64_t bits = view.shape[axis];
  for (size_t other = 0; other < view.rank(); ++other) {
    if (other != axis && view.shape[other] > 1) bits |= view.strides[other];
  }
  return view.strides[axis] == 1 && (bits * size_of(view.type) | address_of(view.data)) % bytes == 0;
}

bool has_short_offsets(const View& view) {
  int64_t last = 0;
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.strides[axis] < 0 || view.shape[axis] > kLongestSide) return false;
    last += (view.shape[axis] - 1) * view.strides[axis];
  }
  return last < INT32_MAX - kLongestSide;
}

bool has_short_offsets(const Window& window) {
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    if (window.reach(axis) > kLongestSide || std::abs(window.pads[axis]) > kLongestSide) return false;
  }
  return true;
}

}  // namespace ortolan::cuda
