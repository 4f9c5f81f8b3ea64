#include "runtime/device_context.h"

#include "kernels/copy.h"
#include "runtime/devices.h"

namespace ortolan {

void DeviceContext::fetch(Tensor& tensor) const {
  if (!tensor.device().is_cpu()) tensor = copy_to_host(*plan_.accelerator(), tensor);
}

void DeviceContext::provide_arena(Segment& segment, const LiveTensors& live) {
  arena_.fit(segment, [&](size_t bytes) { return plan_.accelerator()->allocate(bytes); });
  if (segment.current_arena != arena_.memory.get())
    segment.device = {queue_.get()};  // What was recorded has the old addresses.
  segment.place(live, arena_.memory.get());
}

void DeviceContext::launch_steps(Segment& segment, const StepObserver& observer) const {
  // Recording costs more than a run, so it waits until the shapes have come again.
  constexpr int kRunsBeforeRecording = 2;
  Segment::DeviceState& state = segment.device.value();
  state.waits_for_each_step = observer != nullptr;
  if (observer) queue_->finish();
  if (observer || state.runs_in_arena < kRunsBeforeRecording || segment.steps.empty()) {
    segment.run(Threads(1), observer);
    state.runs_in_arena = std::min(state.runs_in_arena + 1, kRunsBeforeRecording);
    return;
  }
  if (!state.replay) state.replay = queue_->record([&] { segment.run(Threads(1), nullptr); });
  state.replay();
}

Tensor DeviceContext::new_output(const Segment::Output& output, bool keeps_outputs_on_device) {
  const Plan::Usage& usage = plan_.usage(*output.value);
  const bool is_result = usage.last_reader == plan_.nodes().size();
  const bool goes_to_host = usage.is_read_on_host || (is_result && !keeps_outputs_on_device) ||
                            element_count(output.shape) <= kMostFollowedElements;
  const DataType type = output.value->info.type;
  if (goes_to_host) return Tensor::uninitialized(type, output.shape);
  const Accelerator& accelerator = *plan_.accelerator();
  const Memory memory = results_.allocate(checked_byte_count(type, output.shape),
                                          [&](size_t bytes) { return accelerator.allocate(bytes); });
  accelerator.wait_for_caller();  // It may have let go of this memory while its own stream still reads it.
  return Tensor::wrap_buffer(type, output.shape, memory.get(), memory, accelerator.device());
}

void DeviceContext::run(Segment& segment, LiveTensors& live, bool keeps_outputs_on_device,
                        const StepObserver& observer) {
  try {
    run_once(segment, live, keeps_outputs_on_device, observer);
  } catch (const Error& error) {
    // A device tells of bad data only when it is waited for, so the step is found by waiting after each.
    if (error.kind() == ErrorKind::Computation && !observer)
      run_once(segment, live, keeps_outputs_on_device, [](const auto&...) {});
    throw;
  }
}

void DeviceContext::run_once(Segment& segment, LiveTensors& live, bool keeps_outputs_on_device,
                             const StepObserver& observer) {
  const Device device = plan_.accelerator()->device();
  std::vector<Tensor> dense_inputs;
  try {
    provide_arena(segment, live);
    for (const Segment::Input& input : segment.inputs) {
      if (input.view == nullptr) continue;
      const Tensor& given = live[input.value->id];
      const Tensor& dense = dense_inputs.emplace_back(given.is_dense() ? given : dense_copy(given, plan_.threads()));
      queue_->copy(input.view->data, device, dense.data(), dense.device(), dense.byte_count());
    }
    launch_steps(segment, observer);
    for (const Segment::Output& output : segment.outputs) {
      Tensor& tensor = live[output.value->id];
      if (output.known) {
        tensor = output.known.clone();
        continue;
      }
      const bool is_usable = tensor.device().is_cpu() || tensor.element_count() > kMostFollowedElements;
      if (!is_usable || tensor.type() != output.view->type || tensor.shape() != output.shape)
        tensor = new_output(output, keeps_outputs_on_device);
      queue_->copy(tensor.mutable_data(), tensor.device(), output.view->data, device, tensor.byte_count());
    }
    queue_->finish();
  } catch (...) {
    queue_->abandon();
    throw;
  }
}

}  // namespace ortolan
