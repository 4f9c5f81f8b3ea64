#include "runtime/context.h"

#include <chrono>

#include "base/stop.h"
#include "graph/evaluate.h"

namespace ortolan {

Context::Context(const Plan& plan) : plan_(plan), live_(plan.graph().values().size()) {
  if (plan.accelerator() != nullptr) device_.emplace(plan);
}

void Context::take_inputs(std::span<const Tensor* const> inputs, const Destinations& destinations) {
  const Graph& graph = plan_.graph();
  for (size_t index = 0; index < destinations.tensors.size(); ++index) {
    if (const Tensor* tensor = destinations.tensors[index]) live_[graph.outputs()[index]->id] = *tensor;
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    Tensor& tensor = live_[graph.inputs()[index]->id] = *inputs[index];
    if (device_ && tensor.element_count() <= kMostFollowedElements) device_->fetch(tensor);
  }
}

std::vector<Tensor> Context::run(std::span<const Tensor* const> inputs, const Destinations& destinations,
                                 Threads threads, const StepObserver& observer) {
  check_for_stop();
  try {
    take_inputs(inputs, destinations);
    size_t needed_bytes = 0;
    for (size_t next = 0; next < plan_.nodes().size();) {
      Segment& segment = segment_at(next);
      if (segment.end == next) {
        const Node& node = *plan_.nodes()[next++];
        check_for_stop();
        run_unplanned(node, threads, observer);
        for (const Value* value : node.inputs) release_if_done(value, next);
        for (const Value* value : node.outputs) release_if_done(value, next);
        continue;
      }
      if (device_ && segment.device) {
        device_->run(segment, live_, destinations.are_on_device, observer);
      } else {
        provide_memory(segment);
        needed_bytes = std::max(needed_bytes, segment.arena_bytes);
        segment.place(live_, arena_.memory.get());
        segment.run(threads, observer);
      }
      next = segment.end;
      for (const Segment::Input& input : segment.inputs) release_if_done(input.value, next);
    }
    release_spare_memory(needed_bytes);
    return take_outputs();
  } catch (...) {
    std::ranges::fill(live_, Tensor());
    throw;
  }
}

void Context::provide_memory(const Segment& segment) {
  arena_.fit(segment, [&](size_t bytes) {
    return plan_.allocator() ? allocate_from(plan_.allocator(), bytes) : allocate_pages(bytes);
  });
  for (size_t index = 0; device_ && index < segment.inputs.size(); ++index) {
    if (segment.inputs[index].view != nullptr) device_->fetch(live_[segment.inputs[index].value->id]);
  }
  for (const Segment::Output& output : segment.outputs) {
    const Value& value = *output.value;
    Tensor& tensor = live_[value.id];
    const bool is_destination = tensor.type() == value.info.type && tensor.shape() == output.shape;
    if (is_destination && tensor.device().is_cpu()) continue;
    tensor = with_context([&] { return text("the value '{}'", value.name); },
                          [&] { return new_tensor(value.info.type, output.shape); });
  }
}

void Context::release_spare_memory(size_t needed_bytes) {
  // Sizes that merely vary must not have their pages faulted in again and again.
  constexpr size_t kSpareBytes = 16 << 20;
  constexpr int kPatience = 8;
  results_.clear();
  if (device_) device_->release_spare_memory();
  small_runs_ = arena_.bytes > 2 * needed_bytes + kSpareBytes ? small_runs_ + 1 : 0;
  if (small_runs_ >= kPatience) arena_ = {};
}

Tensor Context::new_tensor(DataType type, const Shape& shape) {
  if (type == DataType::String) return Tensor::uninitialized(type, shape);
  const size_t bytes = checked_byte_count(type, shape);
  const auto allocate = [&] {
    return plan_.allocator() ? allocate_from(plan_.allocator(), bytes) : results_.allocate(bytes);
  };
  const Memory memory = with_context([&] { return text("{}{}", type, shape); }, allocate);
  return Tensor::wrap_buffer(type, shape, memory.get(), memory);
}

Segment& Context::segment_at(size_t begin) {
  // Enough for the sizes that a program alternates between. Beyond that, binding again is cheap.
  constexpr size_t kMostBindings = 16;
  auto& bindings = bindings_[begin];
  auto found = std::ranges::find_if(bindings, [&](const auto& segment) { return segment->fits(live_); });
  if (found == bindings.end()) {
    if (bindings.size() == kMostBindings) bindings.pop_back();
    found = bindings.insert(bindings.end(), bind_segment(plan_, begin, live_, device_ ? &device_->queue() : nullptr));
  }
  std::rotate(bindings.begin(), found, found + 1);
  return *bindings.front();
}

void Context::run_unplanned(const Node& node, Threads threads, const StepObserver& observer) {
  const auto start = std::chrono::steady_clock::now();
  std::deque<TensorInfo> given;
  SmallVector<const TensorInfo*> inputs;
  for (const Value* input : node.inputs) {
    if (input == nullptr || plan_.usage(*input).is_constant) {
      inputs.push_back(input == nullptr ? nullptr : &input->info);
    } else {
      if (device_) device_->fetch(live_[input->id]);
      inputs.push_back(&given.emplace_back(TensorInfo::of(live_[input->id])));
    }
  }
  std::vector<Tensor> outputs = evaluate(node, Inputs(std::move(inputs)), threads);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (observer) observer(node, {}, outputs[0].type(), outputs[0].shape(), elapsed.count());
  for (size_t index = 0; index < outputs.size(); ++index) live_[node.outputs[index]->id] = std::move(outputs[index]);
}

void Context::release_if_done(const Value* value, size_t next_node) {
  if (value != nullptr && plan_.usage(*value).last_reader < next_node) live_[value->id] = {};
}

std::vector<Tensor> Context::take_outputs() {
  const Graph& graph = plan_.graph();
  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs().size());
  for (const Value* value : graph.outputs())
    outputs.push_back(plan_.usage(*value).is_constant ? value->info.data : live_[value->id]);
  for (const Value* value : graph.outputs()) live_[value->id] = {};
  for (const Value* value : graph.inputs()) live_[value->id] = {};
  return outputs;
}

}  // namespace ortolan
