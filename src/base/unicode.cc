#include "base/unicode.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <bit>
#include <vector>

#include "base/fail.h"

namespace ortolan {
namespace {

using MatchData = std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)>;

PCRE2_SPTR bytes_of(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.begin());
}

std::string pcre_message(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

/// With the character tables that the library was built with, never the locale's.
std::shared_ptr<pcre2_code> compile_pattern(const std::string& pattern, uint32_t options) {
  int error = 0;
  size_t offset = 0;
  pcre2_code* code = pcre2_compile(bytes_of(pattern), pattern.size(), options | PCRE2_UTF, &error, &offset, nullptr);
  if (code == nullptr)
    fail(ErrorKind::InvalidModel, "the pattern '{}' is wrong at offset {}: {}", pattern, offset, pcre_message(error));
  return {code, pcre2_code_free};
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

/// Where a letter has more than two forms, PCRE2's "other case" may be a second small one. These are its capitals.
std::string with_irregular_capitals(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 20> kCapitals{{
      {"\u00b5", "Μ"}, {"μ", "Μ"}, {"ι", "Ι"}, {"\u0345", "Ι"}, {"\u1fbe", "Ι"}, {"ς", "Σ"}, {"ϐ", "Β"},
      {"ϑ", "Θ"},      {"ϕ", "Φ"}, {"ϖ", "Π"}, {"ϰ", "Κ"},      {"ϱ", "Ρ"},      {"ϵ", "Ε"}, {"ı", "I"},
      {"ſ", "S"},      {"ẛ", "Ṡ"}, {"ǅ", "Ǆ"}, {"ǈ", "Ǉ"},      {"ǋ", "Ǌ"},      {"ǲ", "Ǳ"},
  }};
  std::string changed;
  while (!text.empty()) {
    const std::string_view letter = text.substr(0, character_size(text[0]));
    const auto* found = std::ranges::find(kCapitals, letter, [](const auto& entry) { return entry.first; });
    changed += found == kCapitals.end() ? letter : found->second;
    text.remove_prefix(letter.size());
  }
  return changed;
}

std::string change_case(std::string_view text, bool goes_up) {
  std::string changed(text);
  if (is_ascii(text)) {
    for (char& letter : changed) {
      if (goes_up ? letter >= 'a' && letter <= 'z' : letter >= 'A' && letter <= 'Z') letter ^= 0x20;
    }
    return changed;
  }
  static const auto* const everything = new std::shared_ptr(compile_pattern(".+", PCRE2_DOTALL));
  size_t size = 2 * text.size() + 1;  // No character's other case is more than half as long again.
  changed.resize(size);
  const int result = pcre2_substitute(everything->get(), bytes_of(text), text.size(), 0, PCRE2_SUBSTITUTE_EXTENDED,
                                      nullptr, nullptr, bytes_of(goes_up ? "\\U$0" : "\\L$0"), PCRE2_ZERO_TERMINATED,
                                      reinterpret_cast<PCRE2_UCHAR*>(changed.data()), &size);
  if (result < 0) fail(ErrorKind::Computation, "a string cannot change its case: {}", pcre_message(result));
  changed.resize(size);
  return changed;
}

}  // namespace

Regex::Regex(const std::string& pattern)
    : code_(compile_pattern(pattern, PCRE2_DOLLAR_ENDONLY | PCRE2_NO_AUTO_POSSESS | PCRE2_NEVER_BACKSLASH_C)) {}

bool Regex::matches_all_of(std::string_view text) const {
  require_utf8(text);
  const std::optional<std::string_view> match = find(text, 0, true);
  return match && match->size() == text.size();
}

// The matcher that tries all ways at once, so that no pattern can take exponential time.
std::optional<std::string_view> Regex::find(std::string_view text, size_t start, bool is_anchored) const {
  const MatchData match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  int result = PCRE2_ERROR_DFA_WSSIZE;
  for (size_t room = 128; result == PCRE2_ERROR_DFA_WSSIZE; room *= 4) {
    std::vector<int> states(room);
    result = pcre2_dfa_match(static_cast<const pcre2_code*>(code_.get()), bytes_of(text), text.size(), start,
                             PCRE2_NO_UTF_CHECK | (is_anchored ? PCRE2_ANCHORED : 0), match.get(), nullptr,
                             states.data(), states.size());
  }
  if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (result < 0) fail(ErrorKind::Computation, "the pattern cannot be matched: {}", pcre_message(result));
  const size_t* span = pcre2_get_ovector_pointer(match.get());
  return text.substr(span[0], span[1] - span[0]);
}

int64_t require_utf8(std::string_view text) {
  if (is_ascii(text)) return std::ssize(text);
  static const auto* const nothing = new std::shared_ptr(compile_pattern("", 0));
  const MatchData match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const int result = pcre2_match(nothing->get(), bytes_of(text), text.size(), 0, 0, match.get(), nullptr);
  if (result < 0) fail(ErrorKind::Computation, "a string is not valid UTF-8: {}", pcre_message(result));
  return std::ranges::count_if(text, [](unsigned char byte) { return std::countl_one(byte) != 1; });
}

size_t character_size(char lead) {
  return std::max(std::countl_one(static_cast<unsigned char>(lead)), 1);
}

std::string to_lower(std::string_view text) {
  return change_case(text, false);
}

std::string to_upper(std::string_view text) {
  return is_ascii(text) ? change_case(text, true) : change_case(with_irregular_capitals(text), true);
}

}  // namespace ortolan
