#include "base/stop.h"

#include "base/fail.h"
#include "base/process.h"

namespace ortolan {

StopScope::StopScope(const RunOptions& options)
    : options_(options), outer_(current), watches_time_(options.timeout || options.should_stop) {
  if (options.timeout && !(options.timeout->count() > 0))
    fail(ErrorKind::InvalidArgument, "the timeout is {} s, but must be positive", options.timeout->count());
  if (watches_time_) start_ = asked_at_ = coarse_seconds();
  if (watches_time_ || options.stop != nullptr) current = this;
}

void StopScope::fail_as_asked() {
  fail(ErrorKind::Stopped, "the run was stopped");
}

void StopScope::check_time() {
  constexpr double kSecondsBetweenAsking = 0.05;
  const double now = coarse_seconds();
  // The clock may lag by a tick, and a run must not be ended early for that.
  if (options_.timeout && now - start_ >= options_.timeout->count() + coarse_tick())
    fail(ErrorKind::Stopped, "the run took longer than its timeout of {} s", options_.timeout->count());
  if (!options_.should_stop || now - asked_at_ < kSecondsBetweenAsking) return;
  asked_at_ = now;
  if (options_.should_stop()) fail_as_asked();
}

}  // namespace ortolan
