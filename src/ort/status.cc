#include "ort/status.h"

#include "ort/table.h"

namespace ortolan::ort {
namespace {

/// For when not even a status can be allocated. Its message fits in the string itself, so it is good after exit too.
OrtStatus* out_of_memory() noexcept {
  static OrtStatus status{OrtErrorCode::Fail, "out of memory"};
  return &status;
}

}  // namespace

OrtErrorCode code_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::File:
      return OrtErrorCode::NoSuchFile;
    case ErrorKind::NotAModel:
      return OrtErrorCode::InvalidProtobuf;
    case ErrorKind::InvalidModel:
      return OrtErrorCode::InvalidGraph;
    case ErrorKind::Unsupported:
      return OrtErrorCode::NotImplemented;
    case ErrorKind::InvalidArgument:
      return OrtErrorCode::InvalidArgument;
    case ErrorKind::Computation:
    case ErrorKind::OutOfMemory:
      return OrtErrorCode::RuntimeException;
    case ErrorKind::Stopped:
      break;
  }
  return OrtErrorCode::Fail;
}

OrtStatus* new_status(OrtErrorCode code, std::string_view message) noexcept {
  try {
    return new OrtStatus{code, std::string(message)};
  } catch (const std::exception&) {
    return out_of_memory();
  }
}

void release_status(OrtStatus* status) noexcept {
  if (status != out_of_memory()) delete status;
}

OrtStatus* status_of_current_exception() noexcept {
  try {
    try {
      throw;
    } catch (const Failure& failure) {
      return new_status(failure.code(), failure.phrase() + failure.what());
    }
  } catch (const Error& error) {
    return new_status(code_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::exception& error) {
    return new_status(OrtErrorCode::RuntimeException, error.what());
  } catch (...) {
    return new_status(OrtErrorCode::Fail, "a callback threw something that is not a std::exception");
  }
}

void throw_if_failed(OrtStatus* status, ErrorKind kind) {
  const std::unique_ptr<OrtStatus, decltype(&release_status)> owned(status, release_status);
  if (owned && owned->code != OrtErrorCode::Ok) throw Failure(Error(kind, owned->message), owned->code);
}

void add_status_slots(Table& api) {
  api.add_plain("CreateStatus", [](OrtErrorCode code, const char* message) {
    return new_status(code, message == nullptr ? "" : message);
  });
  api.add_plain("GetErrorCode", [](const OrtStatus& status) { return status.code; });
  api.add_plain("GetErrorMessage", [](const OrtStatus* status) { return status ? status->message.c_str() : ""; });
  api.add_plain("ReleaseStatus", [](OrtStatus* status) { release_status(status); });
}

}  // namespace ortolan::ort
