#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>

namespace ortolan::cli {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> pattern, Args&&... args) {
  throw std::runtime_error(fmt::format(pattern, std::forward<Args>(args)...));
}

/// Runs `action`, putting `context` before the message of any failure.
template <class Action>
auto with_context(std::string_view context, Action action) {
  try {
    return action();
  } catch (const std::runtime_error& error) {
    fail("{}: {}", context, error.what());
  }
}

}  // namespace ortolan::cli
