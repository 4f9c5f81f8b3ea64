// Regular expressions and letter case on UTF-8, the same under every locale.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ortolan {

/// As in RE2, which the standard names: classes such as \w are ASCII, and there are no back-references.
class Regex {
 public:
  explicit Regex(const std::string& pattern);

  bool matches_all_of(std::string_view text) const;

  /// The longest of the matches that start first, from `start` on. `text` must have passed require_utf8().
  std::optional<std::string_view> find(std::string_view text, size_t start, bool is_anchored = false) const;

 private:
  std::shared_ptr<void> code_;
};

/// Throws unless `text` is valid. Returns how many characters it has.
int64_t require_utf8(std::string_view text);

/// The bytes of the character that starts with `lead`.
size_t character_size(char lead);

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);

}  // namespace ortolan
