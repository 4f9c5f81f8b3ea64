#include "base/threads.h"

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/processor.h"
#include "base/stop.h"

namespace ortolan {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to bridge the serial steps of a run, short enough that an idle model costs nothing.
constexpr auto kSpinTime = std::chrono::microseconds(600);

/// One thread's place in a team, with the tasks that are still waiting there.
class alignas(128) Seat {
 public:
  void assign(uint32_t first, uint32_t last) { range_ = uint64_t{last} << 32 | first; }
  bool has_tasks() const { return !is_empty(range_); }

  /// The seat's own thread takes from the front, and the others from the back.
  std::optional<uint32_t> take(bool from_front) {
    for (uint64_t range = range_; !is_empty(range);) {
      const uint64_t rest = from_front ? range + 1 : range - (uint64_t{1} << 32);
      if (range_.compare_exchange_weak(range, rest)) return from_front ? static_cast<uint32_t>(range) : rest >> 32;
    }
    return std::nullopt;
  }

  /// Makes the caller responsible for having a worker here; false if someone already is.
  bool claim() { return !claimed_ && !claimed_.exchange(true); }
  void release() { claimed_ = false; }

 private:
  static bool is_empty(uint64_t range) { return static_cast<uint32_t>(range) == range >> 32; }

  std::atomic<uint64_t> range_ = 0;
  std::atomic<bool> claimed_ = false;
};

/// A calling thread, in seat 0, and the workers that have joined it.
///
/// A loop cannot end while a task that was taken is unfinished. So a worker reads the loop's description only after
/// taking a task, and it then belongs to that task's loop, however late the worker is.
class Team {
 public:
  Seat& seat(int index) { return seats_[index]; }
  bool in_loop() const { return task_ != nullptr; }

  void begin_loop(int size, int64_t count, const FunctionRef<void(int64_t)>& task) {
    task_ = &task;
    floating_point_mode_ = floating_point_mode();
    size_.store(size, std::memory_order_relaxed);
    unfinished_.store(count, std::memory_order_relaxed);
    for (int index = size; index-- > 0;) seats_[index].assign(count * index / size, count * (index + 1) / size);
  }

  void work(int own_seat) {
    int64_t finished = 0;
    const int size = size_.load(std::memory_order_relaxed);
    for (int step = 0; step < size; ++step) {
      Seat& seat = seats_[step == 0 ? own_seat : (own_seat + step) % size];
      while (const auto task = seat.take(step == 0)) {
        if (own_seat != 0 && finished == 0) set_floating_point_mode(floating_point_mode_);
        run(*task);
        ++finished;
      }
    }
    if (finished > 0) unfinished_ -= finished;
  }

  void end_loop() {
    constexpr int kSpinsBeforeYield = 4096;  // A longer wait suggests that the worker needs this very core.
    for (int spins = 0; unfinished_ != 0; spins = std::min(spins + 1, kSpinsBeforeYield)) {
      spins < kSpinsBeforeYield ? spin_pause() : std::this_thread::yield();
    }
    task_ = nullptr;
    if (failed_.load(std::memory_order_relaxed)) {
      failed_ = false;
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
  }

 private:
  void run(int64_t task) noexcept {
    try {
      if (failed_.load(std::memory_order_relaxed)) return;
      check_for_stop();
      (*task_)(task);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  std::array<Seat, Threads::kMost> seats_;
  const FunctionRef<void(int64_t)>* task_ = nullptr;
  uint64_t floating_point_mode_ = 0;
  std::atomic<int> size_ = 1;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  alignas(128) std::atomic<int64_t> unfinished_ = 0;
};

// True of workers, and of a thread that is ending and has lost its team.
thread_local bool works_alone = false;

/// The workers, which sleep until a team has a seat to fill. It is never destroyed, so exit need not wait for them.
class Pool {
 public:
  static Pool& instance() {
    static std::atomic<Pool*> pool = [] {
      after_fork_in_child([] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  void count_callers(int change) { callers_ += change; }

  /// How many threads one caller's loop may have.
  int fair_size(int wanted) const {
    const int callers = callers_.load(std::memory_order_relaxed);
    return callers > 1 ? std::min(wanted, cores_ / callers) : wanted;
  }

  void invite(const std::shared_ptr<Team>& team, int seat, int team_size) noexcept {
    const std::scoped_lock lock(mutex_);
    try {
      invitations_.push_back({team, seat});
      const bool short_of_workers = std::ssize(invitations_) > available_;
      if (short_of_workers && workers_ < std::max(team_size, cores_) - 1) start_worker();
    } catch (const std::exception&) {
      return;  // The process is out of threads or memory, so the caller does the work itself.
    }
    update_demand();
    invited_.notify_one();
  }

 private:
  struct Invitation {
    std::shared_ptr<Team> team;
    int seat;
  };

  void start_worker() {
    std::thread([this] { serve_forever(); }).detach();
    ++workers_;
    ++available_;
  }

  void update_demand() { in_demand_ = std::ssize(invitations_) > available_; }

  [[noreturn]] void serve_forever() {
    works_alone = true;
    std::unique_lock lock(mutex_);
    while (true) {
      invited_.wait(lock, [&] { return !invitations_.empty(); });
      const Invitation invitation = std::move(invitations_.front());
      invitations_.pop_front();
      --available_;
      lock.unlock();
      serve(*invitation.team, invitation.seat);
      lock.lock();
      ++available_;
      update_demand();
    }
  }

  void serve(Team& team, int index) {
    Seat& seat = team.seat(index);
    do {
      while (spin_until_tasks(seat)) team.work(index);
      seat.release();
    } while (seat.has_tasks() && seat.claim());  // A loop that began just before the release invited nobody.
  }

  /// False once it is time to sleep, or to help another team.
  bool spin_until_tasks(const Seat& seat) const {
    constexpr int kSpinsPerCheck = 64;
    const auto deadline = Clock::now() + kSpinTime;
    do {
      for (int spin = 0; spin < kSpinsPerCheck; ++spin) {
        if (seat.has_tasks()) return true;
        spin_pause();
      }
    } while (!in_demand_ && Clock::now() < deadline);
    return false;
  }

  const int cores_ = usable_cores();
  std::mutex mutex_;
  std::condition_variable invited_;
  std::deque<Invitation> invitations_;
  int workers_ = 0;
  int available_ = 0;
  std::atomic<bool> in_demand_ = false;
  std::atomic<int> callers_ = 0;
};

/// A caller is counted from its first loop that could be shared, so a tiny model touches no common memory.
struct CallerState {
  bool is_in_run = false;
  Pool* counted_in = nullptr;
};

thread_local constinit CallerState caller;

/// The calling thread's team. After a fork its workers are gone, so it starts anew.
const std::shared_ptr<Team>& own_team(const Pool& pool) {
  struct Owner {
    ~Owner() { works_alone = true; }

    const Pool* pool = nullptr;
    std::shared_ptr<Team> team;
  };
  thread_local Owner owner;
  if (owner.pool != &pool) {
    owner.team = std::make_shared<Team>();
    owner.pool = &pool;
  }
  return owner.team;
}

bool run_in_team(int size, int64_t count, const FunctionRef<void(int64_t)>& task) {
  if (works_alone) return false;
  Pool& pool = Pool::instance();
  if (caller.is_in_run && caller.counted_in == nullptr) (caller.counted_in = &pool)->count_callers(1);
  size = pool.fair_size(size);
  if (size <= 1) return false;
  const std::shared_ptr<Team>& team = own_team(pool);
  if (team->in_loop()) return false;  // A loop within a loop stays on its thread.
  team->begin_loop(size, count, task);
  for (int seat = 1; seat < size; ++seat) {
    if (team->seat(seat).claim()) pool.invite(team, seat, size);
  }
  team->work(0);
  team->end_loop();
  return true;
}

}  // namespace

CallerScope::CallerScope() : is_outermost_(!std::exchange(caller.is_in_run, true)) {}

CallerScope::~CallerScope() {
  if (!is_outermost_) return;
  if (caller.counted_in != nullptr) caller.counted_in->count_callers(-1);
  caller = {};
}

void Threads::for_each(int64_t count, FunctionRef<void(int64_t)> task) const {
  const auto size = static_cast<int>(std::min<int64_t>(size_, count));
  if (size > 1 && count <= UINT32_MAX && run_in_team(size, count, task)) return;
  for (int64_t index = 0; index < count; ++index) {
    if (index > 0) check_for_stop();
    task(index);
  }
}

void Threads::for_ranges(int64_t count, double cycles_each, FunctionRef<void(int64_t, int64_t)> task) const {
  constexpr int kRangesPerThread = 4;  // So that a late thread can be helped.
  const Threads threads = for_cycles(static_cast<double>(count) * cycles_each);
  constexpr double kMostCyclesInARange = 1e8;  // So that a run can be stopped between two.
  constexpr double kMostRanges = 1 << 14;
  const auto pieces =
      static_cast<int>(std::min(static_cast<double>(count) * cycles_each / kMostCyclesInARange, kMostRanges));
  const int64_t ranges =
      std::min<int64_t>(count, std::max(pieces, threads.size() == 1 ? 1 : threads.size() * kRangesPerThread));
  threads.for_each(ranges, [&](int64_t range) { task(count * range / ranges, count * (range + 1) / ranges); });
}

}  // namespace ortolan
