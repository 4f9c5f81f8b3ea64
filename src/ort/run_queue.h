#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace ortolan::ort {

/// The runs that a session owes its callers. Its threads live only while there are any.
class RunQueue : public std::enable_shared_from_this<RunQueue> {
 public:
  explicit RunQueue(int most_threads) : most_threads_(most_threads) {}

  /// `job` must not throw.
  void post(std::function<void()> job);

  /// Returns once all jobs are done; or at once within a job, which could never see that.
  void finish();

 private:
  void work();

  int most_threads_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::deque<std::function<void()>> jobs_;
  int threads_ = 0;
};

}  // namespace ortolan::ort
