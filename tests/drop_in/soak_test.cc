// Many callers at once, with everything that can go wrong for them. ORTOLAN_SOAK_SECONDS says for how long.
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <mutex>
#include <random>
#include <thread>

#include "support.h"

namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kChannels = 32;

/// Each passes its input on unchanged, but for rounding and a Relu, by way of other kernels.
std::vector<Bytes> passing_models() {
  const auto diagonal = [](int64_t taps) {
    Floats weights(kChannels * kChannels * taps);
    std::minstd_rand random(1);
    for (float& weight : weights) weight = 1e-7f * static_cast<float>(static_cast<int>(random() % 201) - 100) / 100;
    for (int64_t channel = 0; channel < kChannels; ++channel) weights[channel * (kChannels + 1) * taps + taps / 2] = 1;
    return weights;
  };
  const Bytes image = floats({"n", kChannels, "height", "width"});
  const Bytes ports = input("x", image) + node("Relu", {"sums"}, {"y"}) + output("y", image);
  const Bytes pads = attribute("pads", Sizes{1, 1, 1, 1});
  return {
      model(ports + weight("w", {kChannels, kChannels, 3, 3}, diagonal(9)) + node("Conv", {"x", "w"}, {"a"}, pads) +
            node("Conv", {"a", "w"}, {"sums"}, pads)),
      model(ports + weight("w", {kChannels, kChannels}, diagonal(1)) +
            node("Transpose", {"x"}, {"a"}, attribute("perm", Sizes{0, 2, 3, 1})) + node("MatMul", {"a", "w"}, {"b"}) +
            node("Transpose", {"b"}, {"sums"}, attribute("perm", Sizes{0, 3, 1, 2}))),
      model(ports + node("Neg", {"x"}, {"a"}) + node("Min", {"a", "a"}, {"b"}) + node("Neg", {"b"}, {"sums"}))};
}

int64_t resident_megabytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE) >> 20;
}

class Soak : public DropIn {
 protected:
  using SessionPtr = std::shared_ptr<Ort::Session>;

  void call_until(Clock::time_point end, uint32_t seed) {
    std::mt19937 random(seed);
    while (Clock::now() < end && !HasFailure()) {
      const size_t which = random() % files.size();
      const SessionPtr session = session_for(which, random() % 50 == 0);
      const auto size = [&] { return static_cast<int64_t>(1 + random() % 48); };
      const bool is_wrong = random() % 10 == 0;
      const Sizes shape{1 + size() % 2, is_wrong ? 3 : kChannels, size(), size()};
      Floats x(shape[0] * shape[1] * shape[2] * shape[3]);
      for (float& value : x) value = static_cast<float>(random() % 200) / 100 - 1;

      Ort::RunOptions limited;
      limited.AddConfigEntry("ortolan.memory_limit", "50000");
      const size_t mode = random() % 8;
      const std::string failure = failure_of([&] {
        const Ort::Value y = run(*session, view(x, shape), mode == 0 ? cancellable : mode == 1 ? limited : plain);
        EXPECT_TRUE(std::ranges::equal(elements(y), x,
                                       [](float a, float b) { return std::abs(a - std::max(b, 0.0f)) < 1e-4; }));
        ++answers;
      });
      if (is_wrong) {
        EXPECT_THAT(failure, HasSubstr("but the model takes"));
      } else if (failure != "no failure") {
        EXPECT_THAT(failure, HasSubstr(mode == 0 ? "stopped" : mode == 1 ? "memory limit" : "no failure"));
      }
    }
  }

  SessionPtr session_for(size_t which, bool anew) {
    SessionPtr fresh = anew ? std::make_shared<Ort::Session>(load(files[which])) : nullptr;
    const std::scoped_lock lock(mutex);
    if (fresh) sessions[which].swap(fresh);
    return sessions[which];
  }

  const std::vector<Bytes> files = passing_models();
  std::mutex mutex;
  std::vector<SessionPtr> sessions;
  const Ort::RunOptions plain;
  Ort::RunOptions cancellable;
  std::atomic<int64_t> answers = 0;
};

TEST_F(Soak, SixteenCallersGetRightAnswersInFlatMemory) {
  const char* setting = std::getenv("ORTOLAN_SOAK_SECONDS");
  const std::chrono::seconds length(setting != nullptr ? std::strtol(setting, nullptr, 10) : 2);
  for (const Bytes& file : files) sessions.push_back(std::make_shared<Ort::Session>(load(file)));

  const Clock::time_point start = Clock::now();
  std::vector<std::jthread> callers(16);
  for (uint32_t seed = 0; seed < callers.size(); ++seed)
    callers[seed] = std::jthread([this, seed, end = start + length] { call_until(end, seed); });
  std::array<int64_t, 2> peaks{};
  for (int turn = 0; Clock::now() < start + length; ++turn) {
    turn % 2 == 0 ? cancellable.SetTerminate() : cancellable.UnsetTerminate();
    int64_t& peak = peaks[Clock::now() < start + length / 2 ? 0 : 1];
    peak = std::max(peak, resident_megabytes());
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  callers.clear();

  std::cout << answers << " answers; at most " << peaks[0] << " MB in the first half, and " << peaks[1]
            << " in the second\n";
  EXPECT_GT(answers, 0);
  const bool has_settled = length >= std::chrono::minutes(1);
  EXPECT_TRUE(!has_settled || peaks[1] <= peaks[0] + peaks[0] / 10);
}

}  // namespace
