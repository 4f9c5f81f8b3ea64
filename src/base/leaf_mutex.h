#pragma once

#include <mutex>

namespace ortolan {

/// A mutex that a forked child never finds locked. It stands for one of a few in the process, all of which a fork takes
/// first. So no other of its kind may be locked while it is held.
class LeafMutex {
 public:
  void lock() { shared().lock(); }
  void unlock() { shared().unlock(); }

 private:
  std::mutex& shared() const;
};

}  // namespace ortolan
