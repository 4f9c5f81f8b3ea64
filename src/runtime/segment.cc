#include "runtime/segment.h"

#include <chrono>
#include <cstring>

#include "base/stop.h"
#include "runtime/diagnosis.h"

namespace ortolan {
namespace {

[[noreturn]] void fail_in_step(const Segment::BoundStep& step, const Error& error) {
  std::deque<TensorInfo> infos;
  SmallVector<const TensorInfo*> inputs;
  const int64_t* sizes = step.origin->input_shapes.data();
  for (const Value* input : step.origin->node->inputs) {
    if (input == nullptr) {
      inputs.push_back(nullptr);
      continue;
    }
    const int64_t rank = *sizes++;
    inputs.push_back(&infos.emplace_back(TensorInfo{input->info.type, Dims(sizes, sizes + rank)}));
    sizes += rank;
  }
  const std::string sources = error.kind() == ErrorKind::Computation ? sources_of_indices(*step.origin->node) : "";
  fail_at(*step.origin->node, Inputs(inputs), Error(error.kind(), error.what() + sources));
}

}  // namespace

bool Segment::fits(const LiveTensors& live) const {
  return std::ranges::all_of(inputs, [&](const Input& input) {
    const Tensor& given = live[input.value->id];
    if (!given || given.shape() != input.shape || given.strides() != input.strides) return false;
    const Tensor& required = input.required_data;
    if (required.element_count() == 0) return true;
    return std::memcmp(required.data(), given.is_dense() ? given.data() : given.clone().data(),
                       required.byte_count()) == 0;
  });
}

void Arena::fit(const Segment& segment, Allocator allocate) {
  if (segment.arena_bytes <= bytes) return;
  *this = {};
  memory = with_context([&] { return text("the tensors that {} needs", *segment.hungriest_node); },
                        [&] { return allocate(segment.arena_bytes); });
  bytes = segment.arena_bytes;
}

void Segment::place(const LiveTensors& live, std::byte* arena) {
  // Kernels take offsets even from empty tensors, which the language forbids for null.
  const auto never_null = [](const void* memory) {
    alignas(std::max_align_t) static std::byte nowhere;
    return memory != nullptr ? static_cast<std::byte*>(const_cast<void*>(memory)) : &nowhere;
  };
  for (const auto& [view, value_id] : outer_views) view->data = never_null(live[value_id].data()) + view->offset;
  arena = never_null(arena);
  if (arena != current_arena) {
    for (PlacedView* view : arena_views) view->data = arena + view->offset;
    current_arena = arena;
  }
}

void Segment::run(Threads threads, const StepObserver& observer) const {
  StopScope* const stop = StopScope::of_thread();
  const ArenaGuard guard(current_arena, device ? 0 : arena_bytes, guarded_buffers);
  for (const BoundStep& step : steps) {
    check_for_stop(stop);
    guard.admit_only_live_buffers(step.time);
    const auto start = observer ? std::chrono::steady_clock::now() : std::chrono::steady_clock::time_point();
    try {
      step.run(threads);
    } catch (const Error& error) {
      fail_in_step(step, error);
    }
    if (!observer) continue;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    observer(*step.origin->node, step.note, step.origin->result->type, step.origin->result->shape, elapsed.count());
  }
}

}  // namespace ortolan
