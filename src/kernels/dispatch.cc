#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/fail.h"
#include "base/processor.h"
#include "kernels/integer_kernels.h"
#include "kernels/staged_kernels.h"

namespace ortolan {

#if defined(__x86_64__)
namespace avx512 {
extern const Kernels kKernels;
extern const IntegerKernels kIntegerKernels;
extern const PairedKernels kPairedKernels;
extern const BFloat16Kernels kBFloat16Kernels;
}  // namespace avx512
namespace avx2 {
extern const Kernels kKernels;
extern const IntegerKernels kIntegerKernels;
}  // namespace avx2
namespace baseline {
extern const Kernels kKernels;
extern const IntegerKernels kIntegerKernels;
}  // namespace baseline
namespace avx512vnni {
extern const IntegerKernels kIntegerKernels;
}
namespace avxvnni {
extern const IntegerKernels kIntegerKernels;
}
constexpr std::array kBestFirst{&avx512::kKernels, &avx2::kKernels, &baseline::kKernels};
constexpr std::array kIntegerBestFirst{&avx512vnni::kIntegerKernels, &avx512::kIntegerKernels,
                                       &avxvnni::kIntegerKernels, &avx2::kIntegerKernels, &baseline::kIntegerKernels};
#else
namespace neon {
extern const Kernels kKernels;
extern const IntegerKernels kIntegerKernels;
}  // namespace neon
namespace neondot {
extern const IntegerKernels kIntegerKernels;
}
constexpr std::array kBestFirst{&neon::kKernels};
constexpr std::array kIntegerBestFirst{&neondot::kIntegerKernels, &neon::kIntegerKernels};
#endif

namespace {

/// The table that ORTOLAN_ISA names, or the first after it that the processor runs.
const IntegerKernels& choose_integer_kernels() {
  const auto name = [](const IntegerKernels* table) { return std::string_view(table->name); };
  const auto* candidate = kIntegerBestFirst.begin();
  if (const char* cap = std::getenv("ORTOLAN_ISA"); cap != nullptr && *cap != '\0') {
    candidate = std::ranges::find(kIntegerBestFirst, cap, name);
    if (candidate == kIntegerBestFirst.end()) {
      fail(ErrorKind::InvalidArgument, "ORTOLAN_ISA is '{}', but must be one of {}", cap,
           join(kIntegerBestFirst, ", ", name));
    }
  }
  while (!processor_supports(name(*candidate))) ++candidate;
  return **candidate;
}

}  // namespace

const IntegerKernels& integer_kernels() {
  static const IntegerKernels& chosen = choose_integer_kernels();
  return chosen;
}

const Kernels& kernels() {
  const auto mismatch = [](const Kernels* table) { return std::abs(table->lanes - integer_kernels().lanes); };
  static const Kernels& chosen = *std::ranges::min(kBestFirst, {}, mismatch);
  return chosen;
}

#if defined(__x86_64__)
const PairedKernels* paired_kernels() {
  return &kernels() == &avx512::kKernels ? &avx512::kPairedKernels : nullptr;
}

const BFloat16Kernels* bfloat16_kernels() {
  return &kernels() == &avx512::kKernels && processor_supports("avx512bf16") ? &avx512::kBFloat16Kernels : nullptr;
}
#else
const PairedKernels* paired_kernels() {
  return nullptr;
}

const BFloat16Kernels* bfloat16_kernels() {
  return nullptr;
}
#endif

bool pairing_pays() {
  static const bool pays = paired_kernels() != nullptr && std::string_view(processor_vendor().name) == "AMD";
  return pays;
}

}  // namespace ortolan
