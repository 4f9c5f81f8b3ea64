#pragma once

#include <map>
#include <string>
#include <vector>

/// A map that can also show itself as two arrays of C strings.
struct OrtKeyValuePairs {
  using Entries = std::map<std::string, std::string>;

  explicit OrtKeyValuePairs(Entries given = {}) : entries(std::move(given)) { list(); }
  OrtKeyValuePairs(const OrtKeyValuePairs&) = delete;
  OrtKeyValuePairs& operator=(const OrtKeyValuePairs&) = delete;

  /// Brings the arrays up to date.
  void list();

  Entries entries;
  std::vector<const char*> keys;
  std::vector<const char*> values;
};

namespace ortolan::ort {

/// Null if there is no such key.
const char* value_for(const OrtKeyValuePairs::Entries& entries, const std::string& key);

}  // namespace ortolan::ort
