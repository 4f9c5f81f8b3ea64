#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

namespace ortolan {

template <class Signature>
class FunctionRef;

/// A borrowed callable for parameters: unlike std::function, it never allocates.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <std::invocable<Args...> Callable>
  FunctionRef(const Callable& callable)
      : callable_(&callable), invoke_([](const void* erased, Args... args) -> Result {
          return (*static_cast<const Callable*>(erased))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return invoke_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*, Args...);
};

}  // namespace ortolan
