#pragma once

#include <string>

namespace ortolan::ort {

inline constexpr const char* kCpuProvider = "CPUExecutionProvider";
inline constexpr std::string_view kOnlyCpu = "Ortolan stands in for ONNX Runtime here, and runs on the CPU.";

/// For the provider that ONNX Runtime's messages call `name`.
[[noreturn]] void refuse_vendor(std::string_view name);

}  // namespace ortolan::ort
