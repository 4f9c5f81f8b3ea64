#include "timing.h"

#include <algorithm>
#include <cmath>
#include <future>

namespace ortolan::cli {

double seconds_for(const std::function<void()>& action) {
  const Stopwatch watch;
  action();
  return watch.seconds();
}

double percentile(std::vector<double> values, double share) {
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

void Timings::measure(const std::function<void()>& action, double duration, int callers) {
  const Stopwatch watch;
  const auto repeat = [&] {
    std::vector<double> times;
    while (times.empty() || watch.seconds() < duration) times.push_back(seconds_for(action));
    return times;
  };
  std::vector<std::future<std::vector<double>>> others;
  for (int caller = 1; caller < callers; ++caller) others.push_back(std::async(std::launch::async, repeat));
  std::vector<double> times = repeat();
  for (auto& other : others) std::ranges::copy(other.get(), std::back_inserter(times));
  elapsed += watch.seconds();
  latencies.insert(latencies.end(), times.begin(), times.end());
}

}  // namespace ortolan::cli
