// Limits on memory. Linux grants more than it has, and then kills the process, so we refuse first.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

namespace ortolan {

struct Budget {
  size_t limit = 0;
  std::atomic<size_t> held = 0;
};

/// Limits what the thread allocates from now on, and has not freed.
class BudgetScope {
 public:
  explicit BudgetScope(std::optional<size_t> limit);
  ~BudgetScope();
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;

 private:
  std::shared_ptr<Budget> budget_;
  const std::shared_ptr<Budget>* outer_ = nullptr;
};

/// Throws if that much could not be held even with nothing else. For planning, and for tables that an operator makes.
void require_room(double bytes);

/// A share of the process's memory, and of the thread's budget. Any thread may give it up.
class Reservation {
 public:
  /// Throws if either has no room.
  explicit Reservation(size_t bytes);
  Reservation(Reservation&& other) noexcept;
  Reservation& operator=(Reservation&&) = delete;
  ~Reservation();

 private:
  size_t bytes_;
  std::shared_ptr<Budget> budget_;
};

}  // namespace ortolan
