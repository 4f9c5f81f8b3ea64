#include "base/weight_store.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <map>
#include <mutex>
#include <random>

#include "base/processor.h"
#include "base/types.h"

namespace ortolan {
namespace {

class WeightStore {
 public:
  using Key = std::tuple<uint64_t, uint64_t, std::string>;

  /// Never destroyed, since models load during exit too. A forked child starts anew, since the lock may have been held.
  static WeightStore& instance() {
    static WeightStore* store = [] {
      after_fork_in_child([] { store = new WeightStore; });
      return new WeightStore;
    }();
    return *store;
  }

  Key key_of(const Tensor& weights, std::string_view form) const {
    const XXH128_hash_t hash =
        XXH3_128bits_withSecret(weights.data(), weights.byte_count(), secret_.data(), sizeof secret_);
    return {hash.low64, hash.high64, text("{} {}", weights, form)};
  }

  /// What is stored under `key`, which becomes `offered` if there is nothing.
  std::shared_ptr<const void> exchange(const Key& key, std::shared_ptr<const void> offered) {
    const std::scoped_lock lock(mutex_);
    if (entries_.size() > sweep_size_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      sweep_size_ = 2 * entries_.size();
    }
    std::weak_ptr<const void>& entry = entries_[key];
    if (std::shared_ptr<const void> stored = entry.lock()) return stored;
    entry = offered;
    return offered;
  }

 private:
  WeightStore() {
    std::random_device entropy;
    std::seed_seq{entropy(), entropy(), entropy(), entropy()}.generate(secret_.begin(), secret_.end());
  }

  // Being random, it keeps a file from being crafted to collide with another's weights.
  std::array<uint32_t, XXH3_SECRET_DEFAULT_SIZE / 4> secret_{};
  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const void>> entries_;
  size_t sweep_size_ = 0;
};

}  // namespace

std::shared_ptr<const void> shared_form(const Tensor& weights, std::string_view form,
                                        FunctionRef<std::shared_ptr<const void>()> make) {
  constexpr size_t kLeastBytesWorthAnEntry = 4096;
  if (weights.byte_count() < kLeastBytesWorthAnEntry || holds_objects(weights.type()) || !weights.is_dense())
    return make();
  WeightStore& store = WeightStore::instance();
  const WeightStore::Key key = store.key_of(weights, form);
  const std::shared_ptr<const void> stored = store.exchange(key, nullptr);
  return stored ? stored : store.exchange(key, make());
}

Tensor shared_copy(const Tensor& weights) {
  const std::shared_ptr<const void> elements =
      shared_form(weights, "", [&] { return std::shared_ptr<const void>(weights.owner(), weights.data()); });
  return Tensor::wrap(weights.type(), weights.shape(), weights.strides(), elements.get(), elements);
}

}  // namespace ortolan
