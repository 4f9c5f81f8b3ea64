// What a kernel that is compiled for the host and the emulator know of each other.
#pragma once

struct Coordinate {
  unsigned x;
};

/// The thread that is running.
struct Thread {
  Coordinate number;
  Coordinate block;
  Coordinate blocks;
  char* shared_memory;
};

class Scheduler {
 public:
  enum class Group { Warp, Block, Cluster };

  static constexpr int kOfferedWords = 6;
  using Offers = unsigned[32][kOfferedWords];

  /// Runs the other threads until all of the group have called it.
  virtual void meet(Group group) = 0;

  /// Gives what each thread of the warp has offered, which stays until the exchange after next.
  virtual const Offers& exchange(const unsigned (&words)[kOfferedWords]) = 0;

  /// Copies are made as late as they may be. A null `from` stands for zeros.
  virtual void start_copy(void* to, const void* from) = 0;
  virtual void end_copy_group() = 0;
  virtual void wait_for_copies(int pending_groups) = 0;

  virtual char* shared_memory_of(unsigned block_in_cluster) = 0;

  Thread* thread = nullptr;

 protected:
  ~Scheduler() = default;
};

struct Kernel {
  void (*run)(Scheduler& scheduler, const void* arguments);
  int argument_bytes;
  int array_count;
};
