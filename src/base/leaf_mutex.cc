#include "base/leaf_mutex.h"

#include <pthread.h>

#include <array>
#include <cstdint>

namespace ortolan {
namespace {

struct alignas(128) Stripe {
  std::mutex mutex;
};

constinit std::array<Stripe, 31> stripes;

void lock_all() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void unlock_all() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

[[maybe_unused]] const int kForkHandlers = pthread_atfork(lock_all, unlock_all, unlock_all);

}  // namespace

std::mutex& LeafMutex::shared() const {
  return stripes[reinterpret_cast<uintptr_t>(this) % stripes.size()].mutex;
}

}  // namespace ortolan
