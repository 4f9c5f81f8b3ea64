// Ending a run early.
#pragma once

#include <ortolan/options.h>

namespace ortolan {

/// Holds the thread's work to a caller's options, which so reach loops and subgraphs with no operator knowing of them.
class StopScope {
 public:
  explicit StopScope(const RunOptions& options);
  ~StopScope() { current = outer_; }
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;

  /// Null if nothing can end the thread's work.
  static StopScope* of_thread() { return current; }

  /// Throws if the run should end.
  void check() {
    if (options_.stop != nullptr && options_.stop->load(std::memory_order_relaxed)) fail_as_asked();
    if (watches_time_) check_time();
  }

 private:
  [[noreturn]] static void fail_as_asked();
  void check_time();

  static inline thread_local constinit StopScope* current = nullptr;

  const RunOptions& options_;
  StopScope* outer_;
  bool watches_time_;
  double start_ = 0;
  double asked_at_ = 0;
};

inline void check_for_stop(StopScope* scope = StopScope::of_thread()) {
  if (scope != nullptr) scope->check();
}

}  // namespace ortolan
