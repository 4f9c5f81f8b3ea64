#include "ort/key_values.h"

#include "ort/table.h"

void OrtKeyValuePairs::list() {
  keys.clear();
  values.clear();
  for (const auto& [key, value] : entries) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
}

namespace ortolan::ort {

const char* value_for(const OrtKeyValuePairs::Entries& entries, const std::string& key) {
  const auto found = entries.find(key);
  return found == entries.end() ? nullptr : found->second.c_str();
}

void add_key_value_slots(Table& api) {
  api.add_plain("CreateKeyValuePairs", [](OrtKeyValuePairs*& pairs) { pairs = new OrtKeyValuePairs; });
  api.add_release<OrtKeyValuePairs>("ReleaseKeyValuePairs");
  api.add_plain("AddKeyValuePair", [](OrtKeyValuePairs& pairs, const std::string& key, const std::string& value) {
    if (!key.empty()) pairs.entries[key] = value;
    pairs.list();
  });
  api.add_plain("RemoveKeyValuePair", [](OrtKeyValuePairs& pairs, const std::string& key) {
    pairs.entries.erase(key);
    pairs.list();
  });
  api.add_plain("GetKeyValue",
                [](const OrtKeyValuePairs& pairs, const std::string& key) { return value_for(pairs.entries, key); });
  api.add_plain("GetKeyValuePairs",
                [](const OrtKeyValuePairs& pairs, const char* const*& keys, const char* const*& values, size_t& count) {
                  keys = pairs.keys.data();
                  values = pairs.values.data();
                  count = pairs.keys.size();
                });
}

}  // namespace ortolan::ort
