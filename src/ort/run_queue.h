#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>

#include "base/leaf_mutex.h"
#include "base/process.h"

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

  /// A forked child has none of the threads, and owes none of the runs.
  void forget_parents_jobs();

  int most_threads_;
  LeafMutex mutex_;
  std::condition_variable_any finished_;
  std::deque<std::function<void()>> jobs_;
  int threads_ = 0;
  int process_ = process_id();
};

}  // namespace ortolan::ort
