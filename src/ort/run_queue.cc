#include "ort/run_queue.h"

#include <thread>
#include <utility>

namespace ortolan::ort {
namespace {

thread_local const RunQueue* queue_of_thread = nullptr;

}  // namespace

void RunQueue::post(std::function<void()> job) {
  forget_parents_jobs();
  const std::scoped_lock lock(mutex_);
  if (threads_ < most_threads_) {
    std::thread([self = shared_from_this()] { self->work(); }).detach();
    ++threads_;
  }
  jobs_.push_back(std::move(job));
}

void RunQueue::finish() {
  forget_parents_jobs();
  if (queue_of_thread == this) return;
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return threads_ == 0; });
}

void RunQueue::forget_parents_jobs() {
  std::deque<std::function<void()>> forgotten;  // They are destroyed after the lock is given up.
  const std::scoped_lock lock(mutex_);
  if (std::exchange(process_, process_id()) == process_id()) return;
  forgotten.swap(jobs_);
  threads_ = 0;
}

void RunQueue::work() {
  queue_of_thread = this;
  std::unique_lock lock(mutex_);
  while (!jobs_.empty()) {
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;  // It may hold the last reference to the session, whose end calls the program's code.
    lock.lock();
  }
  if (--threads_ == 0) finished_.notify_all();
}

}  // namespace ortolan::ort
