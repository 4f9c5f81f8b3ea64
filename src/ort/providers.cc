// Execution providers and their devices. Those that Ortolan lacks are refused in ONNX Runtime's words.
#include "ort/providers.h"

#include <ortolan/device.h>

#include "base/processor.h"
#include "ort/cuda_provider.h"
#include "ort/key_values.h"
#include "ort/memory_info.h"
#include "ort/options.h"
#include "ort/table.h"

struct OrtHardwareDevice {
  OrtKeyValuePairs metadata;
};

struct OrtEpDevice {
  OrtHardwareDevice hardware;
  OrtKeyValuePairs metadata{{{"version", ortolan::ort::kRelease}}};
  OrtKeyValuePairs options;
};

namespace ortolan::ort {
namespace {

constexpr std::string_view kOwnProviders =
    "Ortolan stands in for ONNX Runtime here, and has the CPU and CUDA providers.";

const OrtEpDevice* const* cpu_devices() {
  static const OrtEpDevice* const device = new OrtEpDevice;
  return &device;
}

struct ProviderName {
  std::string_view brief;
  std::string_view prefix;  // Of "ExecutionProvider".
};

void append_provider(const std::string& name) {
  constexpr auto kKnown = std::to_array<ProviderName>({{"DML", "Dml"},
                                                       {"QNN", "QNN"},
                                                       {"OpenVINO", "OpenVINO"},
                                                       {"SNPE", "SNPE"},
                                                       {"XNNPACK", "Xnnpack"},
                                                       {"WEBNN", "WebNN"},
                                                       {"WebGPU", "WebGpu"},
                                                       {"AZURE", "Azure"},
                                                       {"JS", "Js"},
                                                       {"VitisAI", "VitisAI"},
                                                       {"CoreML", "CoreML"},
                                                       {"NvTensorRtRtx", "NvTensorRTRTX"},
                                                       {"MIGraphX", "MIGraphX"}});
  if (name == "CPU" || name == kCpuProvider) return;
  for (const ProviderName& known : kKnown) {
    require_argument(name != known.brief && name != text("{}ExecutionProvider", known.prefix),
                     "{} execution provider is not supported in this build. {}", name, kOwnProviders);
  }
  fail(ErrorKind::InvalidArgument, "Unknown provider name '{}'. Currently supported values are 'CPU' and '{}'. {}",
       name, kCpuProvider, kOwnProviders);
}

void add_vendor_refusals(Table& api) {
  api.add_refusals({"SessionOptionsAppendExecutionProvider_TensorRT",
                    "SessionOptionsAppendExecutionProvider_TensorRT_V2", "CreateTensorRTProviderOptions"},
                   [] { refuse_vendor("TensorRT"); });
  api.add_refusals({"SessionOptionsAppendExecutionProvider_ROCM", "CreateROCMProviderOptions"},
                   [] { refuse_vendor("ROCM"); });
  api.add_refusals({"SessionOptionsAppendExecutionProvider_Dnnl", "CreateDnnlProviderOptions"},
                   [] { refuse_vendor("oneDNN"); });
  api.add_refusals({"SessionOptionsAppendExecutionProvider_CANN", "CreateCANNProviderOptions"},
                   [] { refuse_vendor("CANN"); });
  api.add_refusals(
      {"SessionOptionsAppendExecutionProvider_OpenVINO", "SessionOptionsAppendExecutionProvider_OpenVINO_V2"},
      [] { refuse_vendor("OpenVINO"); });
  api.add_refusals({"SessionOptionsAppendExecutionProvider_MIGraphX"}, [] { refuse_vendor("MIGraphX"); });
  api.add_refusals({"SessionOptionsAppendExecutionProvider_VitisAI"}, [] { refuse_vendor("VitisAI"); });
  api.add_refusals({"GetExecutionProviderApi"},
                   [] { fail(ErrorKind::InvalidArgument, "Specified provider is not supported. {}", kOwnProviders); });
}

void add_device_slots(Table& api) {
  api.add("GetEpDevices", [](const OrtEnv* /*environment*/, const OrtEpDevice* const*& devices) {
    devices = cpu_devices();
    return size_t{1};
  });
  api.add("GetNumHardwareDevices", [](const OrtEnv* /*environment*/) { return size_t{1}; });
  api.add("GetHardwareDevices", [](const OrtEnv* /*environment*/, const OrtHardwareDevice*& first, size_t room) {
    require_argument(room > 0, "num_devices is less than the number of available hardware devices, which is 1");
    first = &cpu_devices()[0]->hardware;
  });
  api.add_plain("EpDevice_EpName", [](const OrtEpDevice& /*device*/) { return kCpuProvider; });
  api.add_plain("EpDevice_EpVendor", [](const OrtEpDevice& /*device*/) { return "Ortolan"; });
  api.add_plain("EpDevice_EpMetadata", [](const OrtEpDevice& device) { return &device.metadata; });
  api.add_plain("EpDevice_EpOptions", [](const OrtEpDevice& device) { return &device.options; });
  api.add_plain("EpDevice_Device", [](const OrtEpDevice& device) { return &device.hardware; });
  api.add_plain("EpDevice_MemoryInfo",
                [](const OrtEpDevice& /*device*/, OrtDeviceMemoryType /*type*/) { return &cpu_memory(); });
  api.add_plain("HardwareDevice_Type", [](const OrtHardwareDevice& /*device*/) { return OrtHardwareDeviceType::Cpu; });
  api.add_plain("HardwareDevice_Vendor", [](const OrtHardwareDevice& /*device*/) { return processor_vendor().name; });
  api.add_plain("HardwareDevice_VendorId",
                [](const OrtHardwareDevice& /*device*/) { return processor_vendor().pci_id; });
  api.add_plain("HardwareDevice_DeviceId", [](const OrtHardwareDevice& /*device*/) { return uint32_t{0}; });
  api.add_plain("HardwareDevice_Metadata", [](const OrtHardwareDevice& device) { return &device.metadata; });

  const auto all_on_cpu = [](const OrtSession& /*session*/, const OrtEpDevice** devices, size_t count) {
    std::ranges::fill(array_of(devices, count), cpu_devices()[0]);
  };
  api.add("SessionGetEpDeviceForInputs", all_on_cpu);
  api.add("SessionGetEpDeviceForOutputs", all_on_cpu);
}

}  // namespace

void refuse_vendor(std::string_view name) {
  fail_with(OrtErrorCode::Fail, "{} execution provider is not enabled in this build. {}", name, kOwnProviders);
}

void add_provider_slots(Table& api) {
  add_vendor_refusals(api);
  add_device_slots(api);
  api.add("GetAvailableProviders", [](char**& names) {
    static std::array all{const_cast<char*>(kCudaProvider), const_cast<char*>(kCpuProvider)};
    const std::span available = std::span(all).last(is_cuda_installed() ? 2 : 1);
    names = available.data();
    return static_cast<int>(available.size());
  });
  api.add("ReleaseAvailableProviders", [](char** /*names*/, int /*count*/) {});
  api.add("SessionOptionsAppendExecutionProvider",
          [](OrtSessionOptions& /*options*/, const std::string& name, const char* const* /*keys*/,
             const char* const* /*values*/, size_t /*count*/) { append_provider(name); });
  api.add("SessionOptionsAppendExecutionProvider_V2",
          [](OrtSessionOptions& /*options*/, OrtEnv& /*environment*/, const OrtEpDevice* const* devices, size_t count,
             const char* const* /*keys*/, const char* const* /*values*/, size_t /*key_count*/) {
            require_argument(count == 1 && array_of(devices, count)[0] == cpu_devices()[0],
                             "the devices must be those of GetEpDevices, which lists only the CPU");
          });

  // With one device there is nothing to choose.
  api.add("SessionOptionsSetEpSelectionPolicy",
          [](OrtSessionOptions& /*options*/, OrtExecutionProviderDevicePolicy /*policy*/) {});
}

}  // namespace ortolan::ort
