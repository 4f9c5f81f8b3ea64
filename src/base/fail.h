#pragma once

#include <ortolan/error.h>

#include "base/text.h"

namespace ortolan {

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, Format<Args...> pattern, const Args&... args) {
  throw Error(kind, text<Args...>(pattern, args...));
}

/// For operators, which state only the reason: whoever called them adds the node and its inputs.
template <class... Args>
void require(bool condition, Format<Args...> pattern, const Args&... args) {
  if (!condition) [[unlikely]] {
    fail<Args...>(ErrorKind::Computation, pattern, args...);
  }
}

/// Runs `action`, putting `context()` before the message of any Error.
template <class Action, class Context>
decltype(auto) with_context(const Context& context, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", context(), error.what());
  }
}

/// The standard library's ways of running out of memory become ours.
template <class Action>
auto with_own_errors(Action action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::OutOfMemory, "out of memory");
  } catch (const std::length_error&) {
    fail(ErrorKind::OutOfMemory, "out of memory");
  }
}

}  // namespace ortolan
