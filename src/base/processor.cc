#include "base/processor.h"

#include <pthread.h>
#include <sched.h>
#include <sys/sysinfo.h>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <climits>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "base/integers.h"

namespace ortolan {
namespace {

int64_t cores_of_quota(std::istream& quota_file, std::istream& period_file) {
  int64_t quota = 0;  // No limit is spelled "max" or -1.
  int64_t period = 0;
  const bool limited = quota_file >> quota && period_file >> period && quota > 0 && period > 0;
  return limited ? ceil_div(quota, period) : INT_MAX;
}

/// The folders of the process's group in version 2 of cgroups, and of its ancestors, each of which may set a limit.
std::vector<std::filesystem::path> cgroup_folders() {
  std::vector<std::filesystem::path> folders;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      folders.push_back("/sys/fs/cgroup" / group);
      if (group == group.parent_path()) break;
    }
  }
  return folders;
}

int64_t cgroup_cores() {
  std::ifstream v1_quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream v1_period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  int64_t cores = cores_of_quota(v1_quota, v1_period);
  for (const std::filesystem::path& folder : cgroup_folders()) {
    std::ifstream limit(folder / "cpu.max");
    cores = std::min(cores, cores_of_quota(limit, limit));
  }
  return cores;
}

size_t bytes_in(const std::filesystem::path& limit_file) {
  size_t bytes = 0;
  return std::ifstream(limit_file) >> bytes ? bytes : SIZE_MAX;
}

size_t memory_and_swap() {
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return SIZE_MAX;
  size_t memory =
      std::min<size_t>(machine.totalram * machine.mem_unit, bytes_in("/sys/fs/cgroup/memory/memory.limit_in_bytes"));
  size_t swap = machine.totalswap * machine.mem_unit;
  for (const std::filesystem::path& folder : cgroup_folders()) {
    memory = std::min(memory, bytes_in(folder / "memory.max"));
    swap = std::min(swap, bytes_in(folder / "memory.swap.max"));
  }
  return memory + swap;
}

}  // namespace

int usable_cores() {
  static const int64_t quota = cgroup_cores();
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const int64_t cores = known ? CPU_COUNT(&allowed) : static_cast<int>(std::thread::hardware_concurrency());
  return static_cast<int>(std::clamp<int64_t>(cores, 1, quota));
}

size_t usable_memory() {
  static const size_t bytes = memory_and_swap();
  return bytes;
}

void after_fork_in_child(void (*handler)()) {
  pthread_atfork(nullptr, nullptr, handler);
}

#if defined(__x86_64__)

/// Not all compilers have a name for it.
static bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & bit_AVXVNNI) != 0;
}

bool processor_supports(std::string_view instruction_set) {
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  if (instruction_set == "avx512vnni") return avx512 && __builtin_cpu_supports("avx512vnni");
  if (instruction_set == "avx512bf16") return avx512 && __builtin_cpu_supports("avx512bf16");
  if (instruction_set == "avx512") return avx512;
  if (instruction_set == "avxvnni") return avx2 && has_avx_vnni();
  if (instruction_set == "avx2") return avx2;
  return instruction_set == "baseline";
}

Vendor processor_vendor() {
  if (__builtin_cpu_is("amd")) return {"AMD", 0x1022};
  return __builtin_cpu_is("intel") ? Vendor{"Intel", 0x8086} : Vendor{"", 0};
}

uint64_t floating_point_mode() {
  constexpr uint32_t kStatusFlags = 0x3f;
  return __builtin_ia32_stmxcsr() & ~kStatusFlags;
}

void set_floating_point_mode(uint64_t mode) {
  __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode));
}

uint64_t denormals_as_zero() {
  return 0x8040;
}

#elif defined(__aarch64__)

bool processor_supports(std::string_view instruction_set) {
  if (instruction_set == "neondot") return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  return instruction_set == "neon";
}

Vendor processor_vendor() {
  return {"", 0};
}

uint64_t floating_point_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

void set_floating_point_mode(uint64_t mode) {
  asm volatile("msr fpcr, %0" : : "r"(mode));
}

uint64_t denormals_as_zero() {
  return uint64_t{1} << 24;
}

#else
#error "Ortolan runs on x86-64 and Arm64"
#endif

}  // namespace ortolan
