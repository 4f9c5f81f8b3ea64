// Failures as ONNX Runtime reports them.
#pragma once

#include "base/fail.h"
#include "ort/abi.h"

struct OrtStatus {
  OrtErrorCode code;
  std::string message;
};

namespace ortolan::ort {

/// An Error with the code that ONNX Runtime gives it, and with the words of its message that programs look for.
class Failure : public Error {
 public:
  Failure(const Error& error, OrtErrorCode code, std::string phrase = "")
      : Error(error), code_(code), phrase_(std::move(phrase)) {}

  OrtErrorCode code() const { return code_; }
  const std::string& phrase() const { return phrase_; }

 private:
  OrtErrorCode code_;
  std::string phrase_;
};

template <class... Args>
[[noreturn, gnu::cold]] void fail_with(OrtErrorCode code, Format<Args...> pattern, const Args&... args) {
  throw Failure(Error(ErrorKind::InvalidArgument, text<Args...>(pattern, args...)), code);
}

template <class... Args>
void require_argument(bool condition, Format<Args...> pattern, const Args&... args) {
  if (!condition) [[unlikely]] {
    fail<Args...>(ErrorKind::InvalidArgument, pattern, args...);
  }
}

OrtErrorCode code_of(ErrorKind kind);

OrtStatus* new_status(OrtErrorCode code, std::string_view message) noexcept;
void release_status(OrtStatus* status) noexcept;

/// For use in a catch block.
OrtStatus* status_of_current_exception() noexcept;

/// Takes over the status that a program's callback returned.
void throw_if_failed(OrtStatus* status, ErrorKind kind);

}  // namespace ortolan::ort
