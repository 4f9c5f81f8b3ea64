// For libFuzzer: the command's reader of .npy files.
#include "cli/npy.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    if (ortolan::cli::is_npy({data, size})) ortolan::cli::read_npy({data, size}).cast(ortolan::DataType::Float64);
  } catch (const std::runtime_error&) {
    return 0;
  }
  return 0;
}
