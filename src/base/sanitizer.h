// Telling the address sanitizer about memory that we divide up ourselves. Without it, these do nothing.
#pragma once

#include <cstddef>
#include <span>

#ifdef ORTOLAN_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace ortolan {

#ifdef ORTOLAN_ADDRESS_SANITIZER

/// What is left unused between two buffers.
inline constexpr size_t kGuardBytes = 128;

inline void forbid_access(std::span<std::byte> bytes) {
  __asan_poison_memory_region(bytes.data(), bytes.size());
}

inline void allow_access(std::span<std::byte> bytes) {
  __asan_unpoison_memory_region(bytes.data(), bytes.size());
}

#else

inline constexpr size_t kGuardBytes = 0;

inline void forbid_access(std::span<std::byte> /*bytes*/) {}
inline void allow_access(std::span<std::byte> /*bytes*/) {}

#endif

}  // namespace ortolan
