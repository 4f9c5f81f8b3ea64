#include "ort/logger.h"

#include <algorithm>
#include <cstdio>

void OrtLogger::log(OrtLoggingLevel severity, const std::string& message, const std::string& location) const {
  if (!shows(severity)) return;
  if (function != nullptr)
    return function(user_data, severity, "onnxruntime", id.c_str(), location.c_str(), message.c_str());
  const char letter = "VIWEF"[std::clamp(static_cast<int>(severity), 0, 4)];
  std::fprintf(stderr, "[%c:onnxruntime:%s, %s] %s\n", letter, id.c_str(), location.c_str(), message.c_str());
}
