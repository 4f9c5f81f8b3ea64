#include "formats/numerals.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

namespace ortolan::cli {
namespace {

template <class T>
std::optional<Number> parse_whole(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional<Number>(value) : std::nullopt;
}

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  const bool is_there = text.starts_with(prefix);
  if (is_there) text.remove_prefix(prefix.size());
  return is_there;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

/// Empty if the groups are not of three digits.
std::string in_plain_spelling(std::string_view text, char decimal_mark) {
  const std::array<std::string_view, 5> group_marks{decimal_mark == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f"};
  std::string plain = remove_prefix(text, "-") || remove_prefix(text, "\u2212") ? "-" : "";
  if (plain.empty()) remove_prefix(text, "+");
  const std::string_view first = take_digits(text);
  plain += first;
  while (std::ranges::any_of(group_marks, [&](std::string_view mark) { return remove_prefix(text, mark); })) {
    const std::string_view group = take_digits(text);
    if (group.size() != 3 || first.empty() || first.size() > 3 || first[0] == '0') return "";
    plain += group;
  }
  if (remove_prefix(text, {&decimal_mark, 1})) plain += '.';
  return plain.append(text);
}

}  // namespace

std::optional<Number> parse_number(std::string_view text, char decimal_mark) {
  constexpr std::array<std::string_view, 7> kMissing{"", "NA", "N/A", "n/a", "#N/A", "null", "NULL"};
  const std::string plain = in_plain_spelling(text, decimal_mark);
  if (const std::optional<Number> integer = parse_whole<int64_t>(plain)) return integer;
  if (const std::optional<Number> real = parse_whole<double>(plain)) return real;
  if (text == "TRUE" || text == "True" || text == "true") return int64_t{1};
  if (text == "FALSE" || text == "False" || text == "false") return int64_t{0};
  if (std::ranges::count(kMissing, text) > 0) return double{NAN};
  return std::nullopt;
}

}  // namespace ortolan::cli
