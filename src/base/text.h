// Formatting. Only fmt's small base header is seen by the rest of the engine, which keeps the build quick.
#pragma once

#include <fmt/base.h>
#include <ortolan/tensor.h>

#include <string>
#include <string_view>

namespace ortolan {

/// What fmt is given for `value`: our own types are shown by their to_string().
template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (std::same_as<T, DataType>) {
    return name_of(value);
  } else if constexpr (std::is_class_v<T> && !std::convertible_to<T, std::string_view>) {
    return to_string(value);
  } else {
    return (value);
  }
}

template <class... Args>
using Format = fmt::format_string<decltype(printable(std::declval<const Args&>()))...>;

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string text(Format<Args...> pattern, const Args&... args) {
  const auto format = [&](const auto&... shown) {
    return format_arguments(pattern.get(), fmt::make_format_args(shown...));
  };
  return format(printable(args)...);
}

/// `show(item)` for each item, with separators between.
template <class Range, class Show>
std::string join(const Range& items, std::string_view separator, Show show) {
  std::string joined;
  std::string_view between;
  for (const auto& item : items) {
    joined += between;
    joined += show(item);
    between = separator;
  }
  return joined;
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return join(items, separator, [](const auto& item) { return text("{}", item); });
}

}  // namespace ortolan
