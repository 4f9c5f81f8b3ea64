#include "machine.h"

#include <sys/mman.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <utility>

namespace emulator {
namespace {

struct State {
  std::recursive_mutex mutex;
  std::map<char*, size_t> allocations;
  size_t used = 0;
  std::map<std::string, int64_t> events;
};

State& state() {
  static auto& only = *new State;
  return only;
}

void protect_all(int access) {
  for (const auto& [start, bytes] : state().allocations) mprotect(start, bytes, access);
}

}  // namespace

void expect(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "the emulated GPU expected %s\n", what);
  std::abort();
}

int64_t setting(const char* name, int64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoll(value) : otherwise;
}

void count(const char* event) {
  const std::scoped_lock lock(state().mutex);
  ++state().events[event];
}

int& context_depth() {
  thread_local int depth = 0;
  return depth;
}

void* allocate(size_t bytes) {
  const std::scoped_lock lock(state().mutex);
  if (std::cmp_greater(state().used + bytes, setting("EMULATED_MEMORY", int64_t{8} << 30))) return nullptr;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  constexpr size_t kMostFilled = 16 << 20;
  std::memset(memory, 0xff, bytes > kMostFilled ? 0 : bytes);
  mprotect(memory, bytes, PROT_NONE);
  state().allocations[static_cast<char*>(memory)] = bytes;
  state().used += bytes;
  return memory;
}

void release(void* memory) {
  const std::scoped_lock lock(state().mutex);
  const auto allocation = state().allocations.extract(static_cast<char*>(memory));
  expect(!allocation.empty(), "to free what it has allocated");
  munmap(memory, allocation.mapped());
  state().used -= allocation.mapped();
}

bool is_on_device(const void* memory, size_t bytes) {
  const std::scoped_lock lock(state().mutex);
  auto* first = static_cast<char*>(const_cast<void*>(memory));
  const auto next = state().allocations.upper_bound(first);
  if (next == state().allocations.begin()) return false;
  const auto& [start, size] = *std::prev(next);
  return first + bytes <= start + size;
}

float Reals::operator[](int64_t index) const {
  if (type == Type::Float32) return static_cast<const float*>(data)[index];
  if (type == Type::Float16) return static_cast<const _Float16*>(data)[index];
  return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(data)[index]} << 16);
}

void Reals::set(int64_t index, float value) const {
  void* memory = const_cast<void*>(data);
  if (type == Type::Float32) static_cast<float*>(memory)[index] = value;
  if (type == Type::Float16) static_cast<_Float16*>(memory)[index] = static_cast<_Float16>(value);
  if (type == Type::BFloat16) static_cast<uint16_t*>(memory)[index] = (std::bit_cast<uint32_t>(value) + 0x8000) >> 16;
}

void submit(CUstream stream, Work work) {
  expect(context_depth() > 0 && stream != nullptr, "a context, and a stream of the back end's own");
  const std::scoped_lock lock(state().mutex);
  (stream->is_capturing ? stream->captured : stream->queued).push_back(std::move(work));
}

void drain(CUstream stream) {
  const std::scoped_lock lock(state().mutex);
  expect(!stream->is_capturing, "no wait during a capture");
  protect_all(PROT_READ | PROT_WRITE);
  for (const Work& work : std::exchange(stream->queued, {})) work();
  protect_all(PROT_NONE);
}

extern "C" int64_t emulator_count(const char* event) {
  const std::scoped_lock lock(state().mutex);
  return std::string(event) == "bytes in use" ? static_cast<int64_t>(state().used) : state().events[event];
}

}  // namespace emulator
