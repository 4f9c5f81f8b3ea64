#include "ort/trace.h"

#include <ctime>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "ort/providers.h"

namespace ortolan::ort {
namespace {

std::string date_of(std::chrono::system_clock::time_point moment) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(moment);
  std::tm local{};
  std::array<char, 32> date{};
  std::strftime(date.data(), date.size(), "%Y-%m-%d_%H-%M-%S", localtime_r(&seconds, &local));
  // With microseconds, so that sessions made in one second do not overwrite each other's files.
  return text("{}_{:06}", date.data(), moment.time_since_epoch() / std::chrono::microseconds(1) % 1'000'000);
}

std::string event(std::string_view category, const std::string& name, double start, double seconds,
                  nlohmann::json details) {
  const nlohmann::json fields{{"cat", category},
                              {"pid", process_id()},
                              {"tid", thread_id()},
                              {"dur", std::llround(seconds * 1e6)},
                              {"ts", std::llround(start * 1e6)},
                              {"ph", "X"},
                              {"name", name},
                              {"args", std::move(details)}};
  return fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Trace::Trace(const std::string& prefix) : file_(text("{}_{}.json", prefix, date_of(start_date_))) {}

uint64_t Trace::start_time() const {
  return start_date_.time_since_epoch() / std::chrono::nanoseconds(1);
}

void Trace::add(const std::string& name, Clock::time_point start, const std::vector<StepProfile>& steps) {
  using Seconds = std::chrono::duration<double>;
  const double offset = Seconds(start - start_).count();
  const double seconds = Seconds(Clock::now() - start).count();
  std::string lines;
  for (const StepProfile& step : steps) {
    const nlohmann::json details{
        {"op_name", step.operators}, {"provider", kCpuProvider}, {"method", step.method}, {"output", step.output}};
    lines += event("Node", step.node + "_kernel_time", offset + step.start, step.seconds, details) + ",\n";
  }
  lines += event("Session", name, offset, seconds, nlohmann::json::object());

  // A server that was left profiling must not run out of memory for it.
  constexpr size_t kMostBytes = size_t{256} << 20;
  const std::scoped_lock lock(mutex_);
  if (!has_ended_ && events_.size() < kMostBytes) events_ += (events_.empty() ? "" : ",\n") + lines;
}

std::string Trace::end() {
  std::unique_lock lock(mutex_);
  if (has_ended_) return "";
  const std::string contents = text("[\n{}\n]\n", events_);
  lock.unlock();
  write_whole_file(file_, std::as_bytes(std::span(contents)));
  lock.lock();
  has_ended_ = true;
  events_ = std::string();
  return file_;
}

}  // namespace ortolan::ort
