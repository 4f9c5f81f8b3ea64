#include "runtime/segment.h"

#include <chrono>
#include <cstring>

namespace ortolan {

bool Segment::fits(const LiveTensors& live) const {
  return std::ranges::all_of(inputs, [&](const Input& input) {
    const Tensor& given = live[input.value->id];
    if (given.shape() != input.shape || given.strides() != input.strides) return false;
    const Tensor& required = input.required_data;
    if (required.element_count() == 0) return true;
    return std::memcmp(required.data(), given.is_dense() ? given.data() : given.clone().data(),
                       required.byte_count()) == 0;
  });
}

void Segment::run(LiveTensors& live, std::byte* arena, Threads threads, const StepObserver& observer) {
  for (const Output& output : outputs)
    live[output.value->id] = Tensor::uninitialized(output.value->info.type, output.shape);
  for (const auto& [view, value_id] : outer_views) {
    view->data = static_cast<std::byte*>(const_cast<void*>(live[value_id].data())) + view->offset;
  }
  if (arena != current_arena) {
    for (PlacedView* view : arena_views) view->data = arena + view->offset;
    current_arena = arena;
  }

  for (const BoundStep& step : steps) {
    const auto start = observer ? std::chrono::steady_clock::now() : std::chrono::steady_clock::time_point();
    try {
      step.run(threads);
    } catch (const Error& error) {
      fail_at(*step.node, step.node->input_infos(), error);
    }
    if (!observer) continue;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    observer(*step.node, step.note, step.result->type, step.result->shape, elapsed.count());
  }
}

}  // namespace ortolan
