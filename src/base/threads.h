// Parallel loops on one pool of workers per process.
//
// The caller always works too and never waits for a worker to arrive, so a busy or sleeping pool costs speed but
// cannot stall a run. Any number of callers may use the pool at once, and a forked child gets a new one.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/function_ref.h"

namespace ortolan {

/// Leave to use up to size() threads, counting the caller.
class Threads {
 public:
  static constexpr int kMost = 256;

  explicit Threads(int size = 1) : size_(std::clamp(size, 1, kMost)) {}

  int size() const { return size_; }

  /// Only as many threads as a job of about `cycles` on one core can repay.
  Threads for_cycles(double cycles) const {
    constexpr double kCyclesWorthAThread = 12'000;  // Several times the cost of handing work to another core.
    return Threads(static_cast<int>(std::min<double>(size_, cycles / kCyclesWorthAThread)));
  }

  /// Calls `task(0)` to `task(count - 1)`. Each thread starts on a range of its own, the same range from one loop to
  /// the next so that it finds its data in its cache, and then helps the others. An exception reaches the caller.
  void for_each(int64_t count, FunctionRef<void(int64_t)> task) const;

  /// Calls `task(first, last)` on ranges that cover [0, count), where one item takes about `cycles_each`.
  void for_ranges(int64_t count, double cycles_each, FunctionRef<void(int64_t, int64_t)> task) const;

 private:
  int size_;
};

/// Marks a thread as being in a run. Such callers divide the cores among their loops, since more busy threads than
/// cores would only wait for each other.
class CallerScope {
 public:
  CallerScope();
  ~CallerScope();
  CallerScope(const CallerScope&) = delete;
  CallerScope& operator=(const CallerScope&) = delete;

 private:
  bool is_outermost_;
};

}  // namespace ortolan
