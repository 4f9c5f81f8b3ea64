// A generated kernel with its arguments.
#pragma once

#include <cstring>

#include "cuda/formulas.h"
#include "cuda/queue.h"

namespace ortolan::cuda {

using Words = std::vector<int64_t>;

template <class Plain>
Words words_of(const Plain& plain) {
  Words words(ceil_div(sizeof plain, sizeof(int64_t)));
  std::memcpy(words.data(), &plain, sizeof plain);
  return words;
}

inline constexpr int64_t kLargestCluster = 8;

struct Grid {
  int64_t blocks;
  int64_t shared_bytes = 0;
  int64_t blocks_per_cluster = 1;
};

/// The arguments begin with the addresses of `arrays`, of which some may be null.
Launch launch_of(Queue& queue, const KernelSource& source, Grid grid, Views arrays, Words arguments);

/// For the kernels that take Arguments.
struct KernelCall {
  /// The views, which are broadcast to `shape`, become the first arrays.
  KernelCall(const Views& views, Shape shape);

  /// An array with other strides than its view, or with no memory.
  void add(const View* view, Strides own_strides);

  /// Those of `axes`, outermost first. There is at least one.
  MergedAxes loops(const Axes& axes) const;

  std::string type_of_arguments(std::string_view settings) const;

  /// The innermost loop of each takes so many elements at a time.
  Words arguments(const MergedAxes& outer, int outer_pack, const MergedAxes& inner, int inner_pack,
                  const Words& settings) const;

  /// For a kernel that calls for_each_place().
  Launch for_each_place(Queue& queue, const KernelSource& source, const MergedAxes& outer, int pack,
                        const Words& settings) const;

  Views views;
  Shape shape;
  SmallVector<Strides, 4> strides;
};

int64_t pack_count(const MergedAxes& loops, int pack);

/// No more than keep the GPU busy; they loop over the rest.
int64_t blocks_for(const Queue& queue, int64_t wanted);

/// The elements that a thread writes at once.
int pack_for(const View& out);

Divisor divisor_of(int64_t value);

/// Whether each run along `axis` is whole packs of that many bytes, which are contiguous and aligned.
bool has_whole_packs(const View& view, size_t axis, int64_t bytes = kChunkBytes);

/// Whether no stride is negative, and all offsets and sizes are far enough below 2^31 for sums of them not to wrap.
bool has_short_offsets(const View& view);
bool has_short_offsets(const Window& window);

}  // namespace ortolan::cuda
