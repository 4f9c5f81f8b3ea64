#pragma once

#include <atomic>
#include <utility>

#include "base/fail.h"

namespace ortolan {

/// The caller's means of ending a run early.
class StopFlag {
 public:
  /// Gives the thread's runs a flag, which so reaches the bodies of Loop and Scan with no operator knowing of it.
  class Scope {
   public:
    explicit Scope(const std::atomic<bool>* flag) : outer_(std::exchange(of_thread, flag)) {}
    ~Scope() { of_thread = outer_; }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const std::atomic<bool>* outer_;
  };

  void check() const {
    if (flag_ != nullptr && flag_->load(std::memory_order_relaxed)) fail(ErrorKind::Stopped, "the run was stopped");
  }

 private:
  static inline thread_local const std::atomic<bool>* of_thread = nullptr;

  const std::atomic<bool>* flag_ = of_thread;
};

}  // namespace ortolan
