#include "threads.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csetjmp>
#include <cstring>
#include <deque>
#include <memory>

#include "machine.h"

namespace emulator {
namespace {

constexpr unsigned kWarp = 32;
constexpr size_t kCopyBytes = 16;

/// It runs threads one after another, for as long as none of them waits.
struct Coroutine : Thread {
  struct Copy {
    void* to;
    const void* from;
    int group;
  };

  std::jmp_buf place;
  std::deque<Copy> copies;
  int ended_groups = 0;
  unsigned exchanges = 0;
};

class Cluster final : public Scheduler {
 public:
  /// There is one, since the machine does one piece of work at a time.
  static Cluster& instance() {
    static auto& cluster = *new Cluster;
    return cluster;
  }

  void run(const Grid& grid, unsigned first_block, const Kernel& kernel, const void* arguments) {
    grid_ = grid;
    first_block_ = first_block;
    kernel_ = &kernel;
    arguments_ = arguments;
    started_ = 0;
    shared_.assign(size_t{grid.blocks_per_cluster} * shared_stride(), kUnwritten);
    while (!ready_.empty() || started_ < thread_count()) {
      if (ready_.empty() && idle_.empty()) add_coroutine();
      std::vector<Coroutine*>& list = ready_.empty() ? idle_ : ready_;
      thread = list.back();
      list.pop_back();
      pass(own_place_, running().place);
    }
    expect(idle_.size() == coroutines_.size(), "all threads to reach each barrier");
    for (unsigned block = 0; block < grid.blocks_per_cluster; ++block) {
      const char* end = shared_memory_of(block) + grid.shared_bytes;
      expect(std::count(end, end + kGuardBytes, kUnwritten) == kGuardBytes, "no write past the shared memory");
    }
  }

  void meet(Group group) override {
    const unsigned size = group == Group::Warp    ? kWarp
                          : group == Group::Block ? grid_.threads_per_block
                                                  : thread_count();
    std::vector<Coroutine*>& waiting = waiting_[static_cast<size_t>(group)][number_in_cluster() / size];
    if (waiting.size() + 1 < size) {
      waiting.push_back(&running());
      return pass(running().place, own_place_);
    }
    ready_.insert(ready_.end(), waiting.begin(), waiting.end());
    waiting.clear();
  }

  const Offers& exchange(const unsigned (&words)[kOfferedWords]) override {
    Offers& offers = offers_[number_in_cluster() / kWarp][running().exchanges++ % 2];
    std::ranges::copy(words, offers[number_in_cluster() % kWarp]);
    meet(Group::Warp);
    return offers;
  }

  void start_copy(void* to, const void* from) override {
    expect((std::bit_cast<uintptr_t>(to) | std::bit_cast<uintptr_t>(from)) % kCopyBytes == 0, "an aligned copy");
    expect(from == nullptr || is_on_device(from, kCopyBytes), "a copy from the device's memory");
    running().copies.push_back({to, from, running().ended_groups});
  }

  void end_copy_group() override { ++running().ended_groups; }

  void wait_for_copies(int pending_groups) override {
    static constexpr std::array<char, kCopyBytes> kZeros{};
    std::deque<Coroutine::Copy>& copies = running().copies;
    for (; !copies.empty() && copies[0].group < running().ended_groups - pending_groups; copies.pop_front())
      std::memcpy(copies[0].to, copies[0].from != nullptr ? copies[0].from : kZeros.data(), kCopyBytes);
  }

  char* shared_memory_of(unsigned block) override { return shared_.data() + block * shared_stride(); }

 private:
  static constexpr char kUnwritten = '\xff';  // Four of them are NaN.
  static constexpr int kGuardBytes = 1024;
  static constexpr size_t kMostWarps = 64;

  /// Unlike swapcontext(), this makes no system call.
  [[gnu::noinline]] static void pass(std::jmp_buf& from, std::jmp_buf& to) {
    if (_setjmp(from) == 0) _longjmp(to, 1);
  }

  Coroutine& running() const { return *static_cast<Coroutine*>(thread); }
  size_t shared_stride() const { return grid_.shared_bytes + kGuardBytes; }
  unsigned thread_count() const { return grid_.threads_per_block * grid_.blocks_per_cluster; }
  unsigned number_in_cluster() const {
    return (thread->block.x - first_block_) * grid_.threads_per_block + thread->number.x;
  }

  void add_coroutine() {
    constexpr size_t kStackBytes = 64 << 10;
    thread = &coroutines_.emplace_back();
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {new char[kStackBytes], 0, kStackBytes};
    makecontext(&context, [] { instance().serve(); }, 0);
    if (_setjmp(own_place_) == 0) setcontext(&context);
  }

  [[noreturn]] void serve() {
    for (Coroutine& self = running();;) {
      idle_.push_back(&self);
      pass(self.place, own_place_);
      while (started_ < thread_count()) {
        const unsigned block = started_ / grid_.threads_per_block;
        *thread = {
            {started_++ % grid_.threads_per_block}, {first_block_ + block}, {grid_.blocks}, shared_memory_of(block)};
        self.exchanges = 0;
        kernel_->run(*this, arguments_);
        expect(self.copies.empty(), "all copies to be waited for");
      }
    }
  }

  Grid grid_{};
  unsigned first_block_ = 0;
  const Kernel* kernel_ = nullptr;
  const void* arguments_ = nullptr;
  unsigned started_ = 0;
  std::vector<char> shared_;
  std::jmp_buf own_place_{};
  std::deque<Coroutine> coroutines_;
  std::vector<Coroutine*> idle_;
  std::vector<Coroutine*> ready_;
  std::array<std::array<std::vector<Coroutine*>, kMostWarps>, 3> waiting_;
  Offers offers_[kMostWarps][2]{};
};

}  // namespace

void run_grid(const Grid& grid, const Kernel& kernel, const void* arguments) {
  for (unsigned block = 0; block < grid.blocks; block += grid.blocks_per_cluster)
    Cluster::instance().run(grid, block, kernel, arguments);
}

}  // namespace emulator
