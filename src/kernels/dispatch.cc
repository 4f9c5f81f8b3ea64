#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/fail.h"
#include "base/processor.h"
#include "kernels/kernels.h"

namespace ortolan {

#if defined(__x86_64__)
namespace avx512 {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace baseline {
extern const Kernels kKernels;
}
constexpr std::array kBestFirst{&avx512::kKernels, &avx2::kKernels, &baseline::kKernels};
#else
namespace neon {
extern const Kernels kKernels;
}
constexpr std::array kBestFirst{&neon::kKernels};
#endif

namespace {

const Kernels& choose_kernels() {
  const auto name = [](const Kernels* table) { return std::string_view(table->name); };
  const auto* candidate = kBestFirst.begin();
  if (const char* cap = std::getenv("ORTOLAN_ISA"); cap != nullptr && *cap != '\0') {
    candidate = std::ranges::find(kBestFirst, cap, name);
    if (candidate == kBestFirst.end()) {
      fail(ErrorKind::InvalidArgument, "ORTOLAN_ISA is '{}', but must be one of {}", cap, join(kBestFirst, ", ", name));
    }
  }
  while (!processor_supports(name(*candidate))) ++candidate;
  return **candidate;
}

}  // namespace

const Kernels& kernels() {
  static const Kernels& chosen = choose_kernels();
  return chosen;
}

}  // namespace ortolan
