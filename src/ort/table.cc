#include "ort/table.h"

#include <ortolan/model.h>

#include <cstdio>

struct OrtCompileApi;

namespace ortolan::ort {
namespace {

OrtStatus* not_implemented(std::string_view what) {
  try {
    fail(ErrorKind::Unsupported, "{} is not implemented in Ortolan, which stands in for ONNX Runtime here", what);
  } catch (...) {
    return status_of_current_exception();
  }
}

// In C's calling conventions a function may ignore its arguments, and a caller its result.
template <size_t Slot>
OrtStatus* absent_slot() {
  return not_implemented(kSlotNames[Slot]);
}

void* inert_slot() {
  return nullptr;
}

/// The absent slots that have no status to say so with.
constexpr auto kInertSlots = std::to_array<std::string_view>({
    "ExternalInitializerInfo_GetByteSize",
    "ExternalInitializerInfo_GetFileOffset",
    "ExternalInitializerInfo_GetFilePath",
    "GetEpApi",
    "GetExperimentalFunction",
    "GetInteropApi",
    "GetModelEditorApi",
    "GetTrainingApi",
    "ReleaseCANNProviderOptions",
    "ReleaseDeviceEpIncompatibilityDetails",
    "ReleaseDnnlProviderOptions",
    "ReleaseExternalInitializerInfo",
    "ReleaseGraph",
    "ReleaseLoraAdapter",
    "ReleaseModel",
    "ReleaseNode",
    "ReleaseOp",
    "ReleaseROCMProviderOptions",
    "ReleaseSyncStream",
    "ReleaseTensorRTProviderOptions",
    "ReleaseValueInfo",
    "RunOptionsSetSyncStream",
    "SyncStream_GetHandle",
});

/// The C# binding copies this table as it starts, and fails on any null in it.
const OrtCompileApi* compile_api() {
  static constexpr auto kTable = [] {
    std::array<OrtStatus* (*)(), 64> table{};
    table.fill([] { return not_implemented("The compile API"); });
    table[0] = []() -> OrtStatus* { return nullptr; };  // It releases options, and nobody would free its status.
    return table;
  }();
  return reinterpret_cast<const OrtCompileApi*>(kTable.data());
}

const char* build_info() {
  static const auto* const info =
      new std::string(text("Ortolan {} ({}), standing in for ONNX Runtime {}", version(), instruction_set(), kRelease));
  return info->c_str();
}

const OrtApi* get_api(uint32_t wanted) {
  if (wanted >= 1 && wanted <= kApiVersion) return Table::instance().api();
  std::fprintf(stderr,
               "The requested API version [%u] is not available, only API versions [1, %u] are supported in this "
               "build of Ortolan.\n",
               wanted, kApiVersion);
  return nullptr;
}

}  // namespace

void fail_on_null(std::string_view slot) {
  fail(ErrorKind::InvalidArgument, "{} was given a null pointer where it needs an object", slot);
}

const Table& Table::instance() {
  static const Table table;
  return table;
}

Table::Table() {
  [&]<size_t... Slots>(std::index_sequence<Slots...>) {
    functions_ = {erased(absent_slot<Slots>)...};
  }(std::make_index_sequence<kSlotNames.size()>());
  for (const std::string_view name : kInertSlots) set(name, erased(inert_slot), &typeid(void));

  for (const auto add_group :
       {add_allocator_slots, add_binding_slots, add_custom_operator_slots, add_description_slots, add_environment_slots,
        add_kernel_slots, add_key_value_slots, add_memory_info_slots, add_option_slots, add_provider_slots,
        add_cuda_slots, add_session_slots, add_status_slots, add_string_slots, add_type_info_slots, add_value_slots})
    add_group(*this);
  add_plain("GetBuildInfoString", [] { return build_info(); });
  add_plain("GetCompileApi", [] { return compile_api(); });
}

void Table::set(std::string_view name, Function function, const std::type_info* signature) {
  const auto slot = static_cast<size_t>(std::ranges::find(kSlotNames, name) - kSlotNames.begin());
  functions_.at(slot) = function;
  signatures_.at(slot) = signature;
}

const OrtApiBase* api_base() {
  static constexpr OrtApiBase kBase{get_api, [] { return kRelease; }};
  return &kBase;
}

}  // namespace ortolan::ort
