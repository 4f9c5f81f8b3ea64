#pragma once

#include <string>

#include "ort/abi.h"

struct OrtLogger {
  bool shows(OrtLoggingLevel severity) const { return severity >= level; }
  void log(OrtLoggingLevel severity, const std::string& message, const std::string& location = "ortolan") const;

  OrtLoggingLevel level = OrtLoggingLevel::Warning;
  std::string id;
  OrtLoggingFunction function = nullptr;  // Without one, messages go to the standard error stream.
  void* user_data = nullptr;
};
