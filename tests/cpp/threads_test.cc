#include "base/threads.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <cfenv>
#include <latch>
#include <thread>

#include "base/processor.h"
#include "support.h"

namespace ortolan {
namespace {

bool runs_each_task_once(Threads threads, int64_t count) {
  std::vector<int> runs(count);
  threads.for_each(count, [&](int64_t task) { ++runs[task]; });
  return std::ranges::count(runs, 1) == count;
}

/// Calls `action` on two threads at once.
void on_caller_and_worker(FunctionRef<void()> action) {
  std::latch both(2);
  Threads(2).for_each(2, [&](int64_t) {
    both.arrive_and_wait();
    action();
  });
}

TEST(Threads, ManyCallersShareThePool) {
  std::atomic<int> failures = 0;
  std::vector<std::jthread> callers;
  callers.reserve(6);
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([&failures, caller] {
      Random random(caller);
      for (int loop = 0; loop < 1000; ++loop) {
        if (!runs_each_task_once(Threads(static_cast<int>(random.between(1, 5))), random.between(0, 40))) ++failures;
      }
    });
  }
  callers.clear();
  EXPECT_EQ(failures, 0);
}

TEST(Threads, LoopsMayNest) {
  std::atomic<int> total = 0;
  Threads(3).for_each(10, [&](int64_t) { Threads(3).for_each(10, [&](int64_t) { ++total; }); });
  EXPECT_EQ(total, 100);
}

TEST(Threads, AnExceptionReachesTheCallerAndThePoolGoesOn) {
  EXPECT_EQ(error_of([] { on_caller_and_worker([] { fail(ErrorKind::Computation, "from a task"); }); }), "from a task");
  EXPECT_TRUE(runs_each_task_once(Threads(2), 100));
}

TEST(Threads, WorkersTakeTheCallersRoundingMode) {
  std::atomic<int> rounded_up = 0;
  std::fesetround(FE_UPWARD);
  on_caller_and_worker([&] {
    const volatile float tiny = 1e-20f;
    if (1 + tiny > 1) ++rounded_up;
  });
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(rounded_up, 2);
}

TEST(Threads, AForkedChildGetsWorkersOfItsOwn) {
  on_caller_and_worker([] {});
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    on_caller_and_worker([] {});
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Threads, AsManyCallersAsCoresKeepToTheirOwnThreads) {
  const int callers = std::max(usable_cores(), 2);
  std::barrier all_counted(callers);
  std::atomic<int> tasks_elsewhere = 0;
  const auto call = [&] {
    const CallerScope scope;
    Threads(2).for_each(2, [](int64_t) {});
    all_counted.arrive_and_wait();
    const std::thread::id own = std::this_thread::get_id();
    Threads(2).for_each(100, [&](int64_t) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
      if (std::this_thread::get_id() != own) ++tasks_elsewhere;
    });
    all_counted.arrive_and_wait();
  };
  std::vector<std::jthread> threads(callers);
  for (std::jthread& thread : threads) thread = std::jthread(call);
  threads.clear();
  EXPECT_EQ(tasks_elsewhere, 0);
}

}  // namespace
}  // namespace ortolan
