#pragma once

#include <chrono>
#include <functional>
#include <vector>

namespace ortolan::cli {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

double seconds_for(const std::function<void()>& action);

/// The value that this share of them is at or below.
double percentile(std::vector<double> values, double share);

/// The times of an action that is done again and again.
struct Timings {
  /// Goes on for `duration`, but at least once, on each of `callers` threads.
  void measure(const std::function<void()>& action, double duration, int callers);

  double per_second() const { return static_cast<double>(latencies.size()) / elapsed; }

  std::vector<double> latencies;
  double elapsed = 0;
};

}  // namespace ortolan::cli
