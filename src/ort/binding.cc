// Inputs and outputs that are named once, for many runs.
#include <ortolan/device.h>

#include "ort/session_slots.h"
#include "ort/table.h"
#include "ort/values.h"

struct OrtIoBinding {
  struct Entry {
    std::string name;
    OrtValue value;
    bool is_callers = true;  // Otherwise each run gives it new memory, so that its shape may change.
    ortolan::Device device;  // Of that new memory.
  };

  std::vector<Entry> inputs;
  mutable std::vector<Entry> outputs;  // A run takes the binding as a constant, and yet stores its results there.
};

namespace ortolan::ort {
namespace {

using Entry = OrtIoBinding::Entry;

void bind_entry(std::vector<Entry>& entries, Entry entry) {
  const auto found = std::ranges::find(entries, entry.name, &Entry::name);
  (found != entries.end() ? *found : entries.emplace_back()) = std::move(entry);
}

void run_bound(const Session& session, const OrtRunOptions* options, const OrtIoBinding& binding) {
  require_argument(!binding.outputs.empty(), "At least one output should be requested.");
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
  for (const Entry& input : binding.inputs) inputs.push_back({input.name, input.value.for_engine()});
  for (Entry& output : binding.outputs) {
    if (!output.is_callers) output.value = {};
    outputs.push_back({output.name, output.value.as_destination()});
  }
  const auto is_on_device = [](const Entry& output) { return !output.device.is_cpu(); };
  session.run(inputs, outputs, options,
              {.keeps_outputs_on_device = std::ranges::any_of(binding.outputs, is_on_device)});
  for (size_t index = 0; index < outputs.size(); ++index) {
    Entry& output = binding.outputs[index];
    Tensor& result = outputs[index].tensor;
    output.value.receive(output.is_callers || result.device() == output.device ? std::move(result)
                                                                               : copy_to(output.device, result));
  }
}

}  // namespace

void add_binding_slots(Table& api) {
  api.add("CreateIoBinding", [](OrtSession& /*handle*/) { return new OrtIoBinding; });
  api.add_release<OrtIoBinding>("ReleaseIoBinding");
  api.add("BindInput", [](OrtIoBinding& binding, const std::string& name, const OrtValue& value) {
    bind_entry(binding.inputs, {name, value});
  });
  api.add("BindOutput", [](OrtIoBinding& binding, const std::string& name, const OrtValue& value) {
    bind_entry(binding.outputs, {name, value});
  });
  api.add("BindOutputToDevice", [](OrtIoBinding& binding, const std::string& name, const OrtMemoryInfo& where) {
    bind_entry(binding.outputs, {name, {}, false, device_of(where)});
  });
  api.add_plain("ClearBoundInputs", [](OrtIoBinding& binding) { binding.inputs.clear(); });
  api.add_plain("ClearBoundOutputs", [](OrtIoBinding& binding) { binding.outputs.clear(); });
  api.add("RunWithBinding", [](OrtSession& handle, const OrtRunOptions* options, const OrtIoBinding& binding) {
    run_bound(*handle.session, options, binding);
  });
  api.add(
      "GetBoundOutputNames", [](const OrtIoBinding& binding, OrtAllocator& allocator, char*& names, size_t*& lengths) {
        const std::string all = join(binding.outputs, "", [](const Entry& output) { return output.name; });
        names = binding.outputs.empty() ? nullptr : copy_for_caller(allocator, all);
        lengths = array_for_caller(allocator, binding.outputs, [](const Entry& output) { return output.name.size(); });
        return binding.outputs.size();
      });
  api.add("GetBoundOutputValues", [](const OrtIoBinding& binding, OrtAllocator& allocator, OrtValue**& values) {
    values =
        array_for_caller(allocator, binding.outputs, [](const Entry& output) { return new OrtValue(output.value); });
    return binding.outputs.size();
  });

  // A run waits for the caller's stream itself, and is complete when it returns.
  api.add("SynchronizeBoundInputs", [](OrtIoBinding& /*binding*/) {});
  api.add("SynchronizeBoundOutputs", [](OrtIoBinding& /*binding*/) {});
}

}  // namespace ortolan::ort
