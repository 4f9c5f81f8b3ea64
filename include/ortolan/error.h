#pragma once

#include <ortolan/export.h>

#include <stdexcept>
#include <string>

namespace ortolan {

enum class ErrorKind {
  File,             ///< A file is missing or cannot be read.
  NotAModel,        ///< The bytes are of another format, or are damaged or cut short.
  InvalidModel,     ///< The model breaks the rules of ONNX.
  Unsupported,      ///< The model is valid, but uses something that Ortolan lacks.
  InvalidArgument,  ///< The caller passed a wrong name, type, shape or option.
  Computation,      ///< A node cannot compute with the shapes or values that reached it.
  OutOfMemory,
  Stopped,  ///< The caller asked for the run to end.
};

/// The one exception that Ortolan throws. Its message names the cause in the model's own terms.
class ORTOLAN_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace ortolan
