#include "base/budget.h"

#include <utility>

#include "base/fail.h"
#include "base/processor.h"

namespace ortolan {
namespace {

// Smaller blocks are not counted for the process, since all its threads would contend for the count.
constexpr size_t kLargeBytes = 256 << 10;

constexpr const char* kProcessLimit = "the memory that the process may use";
constexpr const char* kRunLimit = "the run's memory limit";

constinit std::atomic<size_t> held_in_process = 0;
thread_local constinit const std::shared_ptr<Budget>* budget_of_thread = nullptr;

void take(std::atomic<size_t>& held, size_t bytes, size_t limit, const char* whose) {
  size_t before = held;
  do {
    if (bytes > limit - before)
      fail(ErrorKind::OutOfMemory, "cannot allocate {} bytes: {} is {} bytes, of which {} are in use", bytes, whose,
           limit, before);
  } while (!held.compare_exchange_weak(before, before + bytes));
}

}  // namespace

void require_room(double bytes) {
  const auto require_within = [&](size_t limit, const char* whose) {
    if (bytes > static_cast<double>(limit))
      fail(ErrorKind::OutOfMemory, "cannot allocate {:.0f} bytes: {} is {} bytes", bytes, whose, limit);
  };
  if (bytes >= kLargeBytes) require_within(usable_memory(), kProcessLimit);
  if (budget_of_thread != nullptr) require_within((*budget_of_thread)->limit, kRunLimit);
}

BudgetScope::BudgetScope(std::optional<size_t> limit) {
  if (!limit) return;
  budget_ = std::make_shared<Budget>();
  budget_->limit = *limit;
  outer_ = std::exchange(budget_of_thread, &budget_);
}

BudgetScope::~BudgetScope() {
  if (budget_) budget_of_thread = outer_;
}

Reservation::Reservation(size_t bytes) : bytes_(bytes) {
  if (bytes >= kLargeBytes) take(held_in_process, bytes, usable_memory(), kProcessLimit);
  if (budget_of_thread == nullptr) return;
  try {
    take((*budget_of_thread)->held, bytes, (*budget_of_thread)->limit, kRunLimit);
  } catch (...) {
    if (bytes >= kLargeBytes) held_in_process -= bytes;
    throw;
  }
  budget_ = *budget_of_thread;
}

Reservation::Reservation(Reservation&& other) noexcept
    : bytes_(std::exchange(other.bytes_, 0)), budget_(std::move(other.budget_)) {}

Reservation::~Reservation() {
  if (bytes_ >= kLargeBytes) held_in_process -= bytes_;
  if (budget_) budget_->held -= bytes_;
}

}  // namespace ortolan
