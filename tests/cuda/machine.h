// A GPU played by the CPU, as far as the back end uses one. It is written from NVIDIA's headers and manuals, so it can
// show that the back end agrees with our reading of those, and no more. It is strict where that is cheap: the host
// cannot touch device memory, work happens only when it is waited for, and any misuse ends the process.
#pragma once

#include <cuda.h>

#include <functional>
#include <mutex>
#include <vector>

using Work = std::function<void()>;

struct CUstream_st {
  std::vector<Work> queued;
  std::vector<Work> captured;
  bool is_capturing = false;
};

namespace emulator {

void expect(bool condition, const char* what);

/// From the environment, such as EMULATED_DEVICES.
int64_t setting(const char* name, int64_t otherwise);

/// Adds to what emulator_count() tells the tests.
void count(const char* event);

/// How many contexts the thread has pushed.
int& context_depth();

/// Null if the device is full. The bytes are all 0xff, which is NaN.
void* allocate(size_t bytes);
void release(void* memory);

/// Whether the bytes lie within one allocation.
bool is_on_device(const void* memory, size_t bytes);

/// An array of float32, float16 or bfloat16.
struct Reals {
  enum class Type { Float32, Float16, BFloat16 };

  size_t bytes(int64_t count) const { return count * (type == Type::Float32 ? 4 : 2); }
  bool is_on_device(int64_t count) const { return emulator::is_on_device(data, bytes(count)); }
  float operator[](int64_t index) const;
  void set(int64_t index, float value) const;

  const void* data;
  Type type;
};

void submit(CUstream stream, Work work);
void drain(CUstream stream);

}  // namespace emulator
