// What the processor and the operating system allow.
#pragma once

#include <cstdint>
#include <string_view>

namespace ortolan {

/// The cores that this process may use: its affinity, capped by its cgroup's quota.
int usable_cores();

/// The bytes that it may use: the memory and swap of the machine, capped by its cgroup.
size_t usable_memory();

/// Whether the processor runs the kernels of that name, such as "avx2".
bool processor_supports(std::string_view instruction_set);

struct Vendor {
  const char* name;  // Empty if it is not known.
  uint32_t pci_id;
};

Vendor processor_vendor();

/// The thread's rounding mode and treatment of denormals.
uint64_t floating_point_mode();
void set_floating_point_mode(uint64_t mode);

/// The bits of that mode which make denormals count as zero.
uint64_t denormals_as_zero();

/// Tells the core that the thread is only waiting.
inline void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Has `handler` called in the child of every later fork.
void after_fork_in_child(void (*handler)());

}  // namespace ortolan
