// What a session tells about its model.
#include "ort/session_slots.h"
#include "ort/table.h"
#include "ort/type_info.h"

struct OrtModelMetadata : ortolan::Metadata {};

namespace ortolan::ort {
namespace {

using PortList = const std::vector<Port>& (Model::*)() const&;

template <PortList List>
const Port& port_at(const OrtSession& handle, size_t index) {
  const std::vector<Port>& ports = (handle.model().*List)();
  if (index >= ports.size())
    fail_with(OrtErrorCode::Fail, "out of index: {} is asked for, and there are {}", index, ports.size());
  return ports[index];
}

template <PortList List>
void add_port_slots(Table& api, std::string_view count, std::string_view name, std::string_view type) {
  api.add(count, [](const OrtSession& handle) { return (handle.model().*List)().size(); });
  api.add(name, [](const OrtSession& handle, size_t index, OrtAllocator& allocator) {
    return copy_for_caller(allocator, port_at<List>(handle, index).name);
  });
  api.add(type, [](const OrtSession& handle, size_t index) { return new OrtTypeInfo(port_at<List>(handle, index)); });
}

template <std::string Metadata::* Field>
void add_text_slot(Table& api, std::string_view name) {
  api.add(name, [](const OrtModelMetadata& metadata, OrtAllocator& allocator) {
    return copy_for_caller(allocator, metadata.*Field);
  });
}

void add_metadata_slots(Table& api) {
  api.add("SessionGetModelMetadata",
          [](const OrtSession& handle) { return new OrtModelMetadata{handle.model().metadata()}; });
  api.add_release<OrtModelMetadata>("ReleaseModelMetadata");
  add_text_slot<&Metadata::producer>(api, "ModelMetadataGetProducerName");
  add_text_slot<&Metadata::domain>(api, "ModelMetadataGetDomain");
  add_text_slot<&Metadata::description>(api, "ModelMetadataGetDescription");
  add_text_slot<&Metadata::graph_name>(api, "ModelMetadataGetGraphName");
  add_text_slot<&Metadata::graph_description>(api, "ModelMetadataGetGraphDescription");
  api.add("ModelMetadataGetVersion",
          [](const OrtModelMetadata& metadata) { return metadata.model_version.value_or(INT64_MAX); });
  api.add("ModelMetadataLookupCustomMetadataMap",
          [](const OrtModelMetadata& metadata, OrtAllocator& allocator, const std::string& key) {
            return metadata.custom.contains(key) ? copy_for_caller(allocator, metadata.custom.at(key)) : nullptr;
          });
  api.add("ModelMetadataGetCustomMetadataMapKeys",
          [](const OrtModelMetadata& metadata, OrtAllocator& allocator, char**& keys) {
            keys = array_for_caller(allocator, metadata.custom,
                                    [&](const auto& entry) { return copy_for_caller(allocator, entry.first); });
            return static_cast<int64_t>(metadata.custom.size());
          });
}

}  // namespace

void add_description_slots(Table& api) {
  add_metadata_slots(api);
  add_port_slots<&Model::inputs>(api, "SessionGetInputCount", "SessionGetInputName", "SessionGetInputTypeInfo");
  add_port_slots<&Model::outputs>(api, "SessionGetOutputCount", "SessionGetOutputName", "SessionGetOutputTypeInfo");
  add_port_slots<&Model::optional_inputs>(api, "SessionGetOverridableInitializerCount",
                                          "SessionGetOverridableInitializerName",
                                          "SessionGetOverridableInitializerTypeInfo");
  const auto all_on_cpu = [](const OrtSession& /*handle*/, const OrtMemoryInfo** places, size_t count) {
    std::ranges::fill(array_of(places, count), &cpu_memory());
  };
  api.add("SessionGetMemoryInfoForInputs", all_on_cpu);
  api.add("SessionGetMemoryInfoForOutputs", all_on_cpu);
}

}  // namespace ortolan::ort
