#include "ort/memory_info.h"

#include "base/leaf_mutex.h"
#include "ort/table.h"

namespace ortolan::ort {

const OrtMemoryInfo& cpu_memory(OrtAllocatorType allocator_type, OrtMemType memory_type) {
  static const auto* const kinds = [] {
    auto* all = new std::vector<OrtMemoryInfo>;
    for (const OrtAllocatorType allocator : {OrtAllocatorType::Device, OrtAllocatorType::Arena}) {
      for (const OrtMemType memory : {OrtMemType::Default, OrtMemType::CpuOutput, OrtMemType::CpuInput})
        all->push_back({"Cpu", allocator, 0, memory});
    }
    return all;
  }();
  for (const OrtMemoryInfo& kind : *kinds) {
    if (kind.allocator_type == allocator_type && kind.memory_type == memory_type) return kind;
  }
  return kinds->front();
}

const OrtMemoryInfo& memory_on(Device device, const OrtMemoryInfo& kind) {
  constexpr uint32_t kNvidia = 0x10de;
  static LeafMutex mutex;
  static auto& gpus = *new std::map<int, OrtMemoryInfo>;
  if (device.is_cpu()) return cpu_memory(kind.allocator_type, kind.memory_type);
  const OrtMemoryInfo gpu{
      .name = "Cuda", .id = device.index, .device_type = OrtMemoryInfoDeviceType::Gpu, .vendor_id = kNvidia};
  const std::scoped_lock lock(mutex);
  return gpus.try_emplace(device.index, gpu).first->second;
}

Device device_of(const OrtMemoryInfo& info) {
  if (info.device_type == OrtMemoryInfoDeviceType::Cpu) return {};
  require_argument(
      info.name == "Cuda",
      "No requested allocator available: '{}' is a device's memory, and only the CPU's and CUDA's can be used",
      info.name);
  return {Device::Kind::Cuda, info.id};
}

void require_cpu(const OrtMemoryInfo& info) {
  require_argument(device_of(info).is_cpu(), "No requested allocator available: only the CPU's memory serves here");
}

void add_memory_info_slots(Table& api) {
  api.add("CreateCpuMemoryInfo", [](OrtAllocatorType allocator_type, OrtMemType memory_type) {
    return new OrtMemoryInfo{"Cpu", allocator_type, 0, memory_type};
  });
  // Node's binding describes a GPU's memory even for runs on the CPU, and aborts if that fails.
  api.add("CreateMemoryInfo", [](const std::string& name, OrtAllocatorType type, int id, OrtMemType memory_type) {
    const bool is_on_host = name.starts_with("Cpu") || name.ends_with("Pinned");
    return new OrtMemoryInfo{name, type, id, memory_type,
                             is_on_host ? OrtMemoryInfoDeviceType::Cpu : OrtMemoryInfoDeviceType::Gpu};
  });
  api.add("CreateMemoryInfo_V2",
          [](const std::string& name, OrtMemoryInfoDeviceType device_type, uint32_t vendor_id, int32_t id,
             OrtDeviceMemoryType memory_type, size_t /*alignment*/, OrtAllocatorType type) {
            return new OrtMemoryInfo{name, type, id, OrtMemType::Default, device_type, memory_type, vendor_id};
          });
  api.add_release<OrtMemoryInfo>("ReleaseMemoryInfo");
  api.add("CompareMemoryInfo", [](const OrtMemoryInfo& a, const OrtMemoryInfo& b) { return a == b ? 0 : -1; });
  api.add("MemoryInfoGetName", [](const OrtMemoryInfo& info) { return info.name.c_str(); });
  api.add("MemoryInfoGetId", [](const OrtMemoryInfo& info) { return info.id; });
  api.add("MemoryInfoGetMemType", [](const OrtMemoryInfo& info) { return info.memory_type; });
  api.add("MemoryInfoGetType", [](const OrtMemoryInfo& info) { return info.allocator_type; });
  api.add_plain("MemoryInfoGetDeviceType",
                [](const OrtMemoryInfo& info, OrtMemoryInfoDeviceType& type) { type = info.device_type; });
  api.add_plain("MemoryInfoGetDeviceMemType", [](const OrtMemoryInfo& info) { return info.device_memory_type; });
  api.add_plain("MemoryInfoGetVendorId", [](const OrtMemoryInfo& info) { return info.vendor_id; });
}

}  // namespace ortolan::ort
