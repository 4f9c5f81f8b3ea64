#include "graph/attributes.h"

namespace ortolan {

size_t Attributes::choice_index(std::string_view name, std::initializer_list<std::string_view> spellings) const {
  const std::string given = find<std::string>(name).value_or("");
  if (given.empty()) return 0;
  const auto* found = std::ranges::find(spellings, given);
  if (found == spellings.end()) {
    fail(ErrorKind::InvalidModel, "attribute '{}' is '{}', but must be one of {}", name, given, join(spellings));
  }
  return found - spellings.begin();
}

}  // namespace ortolan
