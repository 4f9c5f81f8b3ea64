// Attention in one kernel.
#include "base/fail.h"
#include "base/types.h"
#include "cuda/kernel_call.h"

namespace ortolan::cuda {
namespace {

constexpr int64_t kSide = 16;
constexpr int64_t kWidestHead = 128;

struct Sizes {
  explicit Sizes(const AttentionViews& views)
      : heads(element_count(views.out.shape, 0, views.out.rank() - 2)),
        rows(views.out.shape[views.out.rank() - 2]),
        length(views.keys.shape.back()),
        depth(views.queries.shape.back()),
        width(views.out.shape.back()),
        element_bytes(static_cast<int>(size_of(views.out.type))) {}

  static int64_t rows_per_block(int slabs) { return kSide * slabs * kBlockThreads / kWarp; }
  int64_t tiles(int slabs) const { return heads * ceil_div(rows, rows_per_block(slabs)); }
  int64_t steps() const { return ceil_div(length, keys_per_step(element_bytes)); }

  int64_t shared_bytes(int slabs) const {
    const auto line = [&](int64_t elements) {
      return padded_line(static_cast<int>(round_up(elements, kSide)) * element_bytes);
    };
    const int64_t operands =
        rows_per_block(slabs) * line(depth) + int64_t{2} * keys_per_step(element_bytes) * (line(depth) + line(width));
    return std::max(operands, rows_per_block(slabs) * line_of_sums(static_cast<int>(round_up(width, kSide))) *
                                  int64_t{sizeof(float)});
  }

  int64_t heads;
  int64_t rows;
  int64_t length;
  int64_t depth;
  int64_t width;
  int element_bytes;
};

Launch attention_launch(Queue& queue, const AttentionTask& task, int slabs, int64_t parts) {
  const AttentionViews& views = task.views;
  const Sizes sizes(views);
  const size_t down = views.out.rank() - 2;
  const View* mask = views.mask;
  KernelCall call({}, views.out.shape);
  for (const View* view : {&views.queries, &views.keys, &views.values, &views.out, mask})
    call.add(view, view != nullptr ? view->strides : Strides());

  const auto narrowed = [](int64_t number) { return static_cast<int>(number); };
  const AttentionSettings settings{
      .rows = narrowed(sizes.rows),
      .length = narrowed(sizes.length),
      .depth = narrowed(sizes.depth),
      .width = narrowed(sizes.width),
      .row_tiles = divisor_of(sizes.tiles(slabs) / sizes.heads),
      .parts = divisor_of(parts),
      .keys_per_part = narrowed(ceil_div(sizes.steps(), parts) * keys_per_step(sizes.element_bytes)),
      .line_strides = {views.queries.strides[down], views.keys.strides.back(), views.values.strides[down],
                       views.out.strides[down], mask != nullptr ? mask->strides[down] : 0},
      .mask_step = narrowed(mask != nullptr ? mask->strides.back() : 0),
      .scale = task.setting.scale,
      .zeroes_nan_rows = task.setting.zeroes_nan_rows};
  const std::string body =
      text("Attention<{}, {}, {}, {}, {}, {}>(arguments).run();", type_in_kernels(views.out.type),
           queue.splits(views.out.type, task.setting.accuracy), mask != nullptr ? type_in_kernels(mask->type) : "void",
           round_up(sizes.depth, kSide), round_up(sizes.width, kSide), slabs);
  const KernelSource source{"attention", "attention.cuh", call.type_of_arguments("AttentionSettings"), body,
                            kBlockThreads};
  return launch_of(queue, source, {sizes.tiles(slabs) * parts, sizes.shared_bytes(slabs), parts}, call.views,
                   call.arguments(call.loops(row_major_order(down)), 1, call.loops({}), 1, words_of(settings)));
}

}  // namespace

bool has_kernel_for(const Queue& queue, const AttentionTask& task) {
  constexpr int64_t kMostOfAnything = 1 << 27;
  const AttentionViews& views = task.views;
  const Sizes sizes(views);
  const size_t across = views.out.rank() - 1;
  const auto suits = [&](const View& view, size_t axis) {
    return view.type == views.out.type && has_whole_packs(view, axis);
  };
  return queue.gpu().is_hopper_or_newer() && task.setting.accuracy != Accuracy::Direct &&
         std::min(sizes.depth, sizes.length) > 0 && std::max(sizes.depth, sizes.width) <= kWidestHead &&
         std::max({sizes.rows, sizes.length, sizes.tiles(1)}) <= kMostOfAnything &&
         sizes.shared_bytes(1) <= queue.gpu().most_shared_bytes() && suits(views.queries, across) &&
         suits(views.keys, across - 1) && suits(views.values, across) && suits(views.out, across);
}

Launch launch_for(Queue& queue, const AttentionTask& task) {
  constexpr int64_t kWidestHeadOfTwoSlabs = 64;
  const Sizes sizes(task.views);
  const int64_t multiprocessors = queue.gpu().multiprocessors();
  const int64_t parts =
      std::clamp<int64_t>(std::min(2 * multiprocessors / sizes.tiles(1), sizes.steps()), 1, kLargestCluster);
  Launch one_slab = attention_launch(queue, task, 1, ceil_div(sizes.steps(), ceil_div(sizes.steps(), parts)));
  if (sizes.element_bytes > 2 || std::max(sizes.depth, sizes.width) > kWidestHeadOfTwoSlabs) return one_slab;

  // Both are made, so that a new shape finds either compiled. Two slabs read the keys half as often.
  const Launch two_slabs = attention_launch(queue, task, 2, 1);
  return sizes.tiles(2) >= 4 * multiprocessors && sizes.rows >= 4 * Sizes::rows_per_block(2) ? two_slabs : one_slab;
}

}  // namespace ortolan::cuda
