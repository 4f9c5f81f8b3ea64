#include "base/convert.h"

#include <charconv>

#include "base/tiny_types.h"
#include "base/view.h"

namespace ortolan {
namespace {

template <class To, class From>
void convert_numbers(const From* from, To* __restrict to, int64_t count) {
  if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    // The usual case, in which nothing saturates, has vector instructions.
    int any_large = 0;
    for (int64_t i = 0; i < count; ++i) any_large |= std::fabs(from[i]) < From(0x1p31) ? 0 : 1;
    if (any_large == 0) {
      for (int64_t i = 0; i < count; ++i) to[i] = static_cast<To>(static_cast<int32_t>(from[i]));
      return;
    }
  }
  for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);
}

template <class T>
std::string to_text(T value) {
  if constexpr (NarrowFloat<T>) {
    return to_text(widen(value));
  } else if constexpr (std::floating_point<T>) {
    if (std::isfinite(value)) return text("{}", value);
    return std::isnan(value) ? "NaN" : value > 0 ? "INF" : "-INF";
  } else {
    return std::to_string(value);
  }
}

/// Whole numbers are read as such, since a double would drop their low bits.
template <class T>
T from_text(const std::string& given) {
  const size_t start = std::min(given.find_first_not_of(" +"), given.size());
  const char* end = given.data() + std::max(start, given.find_last_not_of(' ') + 1);
  const auto parses = [&](auto& value) {
    const auto result = std::from_chars(given.data() + start, end, value);
    return result.ec == std::errc() && result.ptr == end;
  };
  if (std::conditional_t<std::same_as<T, uint64_t>, uint64_t, int64_t> whole = 0; std::integral<T> && parses(whole))
    return convert<T>(whole);
  double real = 0;
  require(parses(real), "'{}' is not a number", given);
  return convert<T>(real);
}

template <class To>
std::vector<To> elements_as(const Tensor& tensor) {
  std::vector<To> elements(tensor.element_count());
  if (elements.empty()) return elements;
  convert_elements(tensor.type(), tensor.is_dense() ? tensor.data() : tensor.clone().data(), data_type_of<To>(),
                   elements.data(), std::ssize(elements));
  return elements;
}

/// Float32 holds every value of the tiny types, so they go through it, a piece at a time.
void convert_tiny(DataType from_type, const std::byte* from, DataType to_type, std::byte* to, int64_t count,
                  Rounding rounding) {
  std::array<float, 256> piece{};
  for (int64_t done = 0; done < count; done += std::ssize(piece)) {
    const std::span values = std::span(piece).first(std::min(std::ssize(piece), count - done));
    if (is_tiny(from_type)) {
      const std::array<float, 256>& table = tiny_values(from_type);
      for (size_t i = 0; i < values.size(); ++i) values[i] = table[std::to_integer<size_t>(from[done + i])];
    } else if (from_type == DataType::Float64) {
      std::ranges::transform(std::span(reinterpret_cast<const double*>(from) + done, values.size()), values.begin(),
                             round_to_odd);
    } else {
      convert_elements(from_type, from + done * size_of(from_type), DataType::Float32, values.data(),
                       std::ssize(values));
    }
    if (is_tiny(to_type)) {
      for (size_t i = 0; i < values.size(); ++i) to[done + i] = std::byte{to_tiny(to_type, values[i], rounding)};
    } else {
      convert_elements(DataType::Float32, values.data(), to_type, to + done * size_of(to_type), std::ssize(values));
    }
  }
}

}  // namespace

void convert_elements(DataType from_type, const void* from, DataType to_type, void* to, int64_t count,
                      Rounding rounding) {
  if (from_type == to_type) {
    visit_width(to_type, [&]<class T>() { std::copy_n(static_cast<const T*>(from), count, static_cast<T*>(to)); });
  } else if (is_tiny(from_type) || is_tiny(to_type)) {
    convert_tiny(from_type, static_cast<const std::byte*>(from), to_type, static_cast<std::byte*>(to), count, rounding);
  } else if (to_type == DataType::String) {
    Convertible::visit(from_type, [&]<class From>() {
      std::ranges::transform(std::span(static_cast<const From*>(from), count), static_cast<std::string*>(to),
                             to_text<From>);
    });
  } else if (from_type == DataType::String) {
    Convertible::visit(to_type, [&]<class To>() {
      std::ranges::transform(std::span(static_cast<const std::string*>(from), count), static_cast<To*>(to),
                             from_text<To>);
    });
  } else {
    Convertible::visit(to_type, [&]<class To>() {
      Convertible::visit(from_type, [&]<class From>() {
        convert_numbers(static_cast<const From*>(from), static_cast<To*>(to), count);
      });
    });
  }
}

Tensor Tensor::cast(DataType type) const {
  require_on_host();
  if (!*this || is_collection(type_) || is_collection(type))
    fail(ErrorKind::InvalidArgument, "{} cannot be cast to {}", *this, type);
  Tensor converted = uninitialized(type, shape_);
  convert_elements(type_, is_dense() ? data_ : clone().data(), type, converted.mutable_data(), element_count());
  return converted;
}

std::vector<double> doubles_of(const Tensor& tensor) {
  return elements_as<double>(tensor);
}

std::vector<int64_t> integers_of(const Tensor& tensor) {
  return elements_as<int64_t>(tensor);
}

}  // namespace ortolan
