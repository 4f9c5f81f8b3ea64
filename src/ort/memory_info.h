#pragma once

#include <ortolan/tensor.h>

#include <string>

#include "ort/abi.h"

/// Where some memory is. Programs may describe any device, but only the CPU's memory and CUDA's can hold a value.
struct OrtMemoryInfo {
  std::string name = "Cpu";
  OrtAllocatorType allocator_type = OrtAllocatorType::Device;
  int id = 0;
  OrtMemType memory_type = OrtMemType::Default;
  OrtMemoryInfoDeviceType device_type = OrtMemoryInfoDeviceType::Cpu;
  OrtDeviceMemoryType device_memory_type = OrtDeviceMemoryType::Default;
  uint32_t vendor_id = 0;

  friend bool operator==(const OrtMemoryInfo&, const OrtMemoryInfo&) = default;
};

namespace ortolan::ort {

/// These last as long as the process.
const OrtMemoryInfo& cpu_memory(OrtAllocatorType allocator_type = {}, OrtMemType memory_type = {});
const OrtMemoryInfo& memory_on(Device device, const OrtMemoryInfo& kind = {});

/// Throws for one that Ortolan does not offer.
Device device_of(const OrtMemoryInfo& info);

void require_cpu(const OrtMemoryInfo& info);

}  // namespace ortolan::ort
