// A profile in Chrome's trace format, with the event names that tools for ONNX Runtime's profiles look for.
#pragma once

#include <ortolan/options.h>

#include <chrono>

#include "base/leaf_mutex.h"

namespace ortolan::ort {

/// Any thread may add to it.
class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  /// Its file is named after `prefix` and the time.
  explicit Trace(const std::string& prefix);

  /// In nanoseconds since 1970.
  uint64_t start_time() const;

  bool has_ended() const { return has_ended_; }

  /// Something that began at `start` and has just ended.
  void add(const std::string& name, Clock::time_point start, const std::vector<StepProfile>& steps = {});

  /// Writes the file and returns its name, or "" if that has been done before.
  std::string end();

 private:
  Clock::time_point start_ = Clock::now();
  std::chrono::system_clock::time_point start_date_ = std::chrono::system_clock::now();
  std::string file_;
  LeafMutex mutex_;
  std::string events_;
  std::atomic<bool> has_ended_ = false;
};

}  // namespace ortolan::ort
