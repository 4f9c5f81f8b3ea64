#pragma once

#include <string_view>

namespace ortolan::ort {

inline constexpr const char* kCpuProvider = "CPUExecutionProvider";

/// For the provider that ONNX Runtime's messages call `name`.
[[noreturn]] void refuse_vendor(std::string_view name);

}  // namespace ortolan::ort
