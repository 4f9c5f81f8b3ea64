#include <gtest/gtest.h>

#include <fstream>

#include "ort/table.h"
#include "published.h"

namespace ortolan::ort {
namespace {

TEST(Slots, HaveThePublishedPositionsAndSignatures) {
  const std::vector<PublishedSlot> published = published_slots();
  EXPECT_EQ(published.size(), published_slot_count());
  for (const PublishedSlot& slot : published) {
    SCOPED_TRACE(slot.name);
    ASSERT_EQ(kSlotNames.at(slot.position), slot.name);
    const std::type_info* ours = Table::instance().signature(slot.position);
    if (ours == nullptr || *ours == typeid(void)) {
      EXPECT_EQ(slot.returns_status, ours == nullptr);
    } else {
      EXPECT_STREQ(ours->name(), slot.signature->name());
    }
  }
}

/// The names of the slots that say that they are not implemented.
std::vector<std::string_view> absent_slots() {
  using Stub = OrtStatus* (*)();
  const auto* functions = reinterpret_cast<const Stub*>(Table::instance().api());
  std::vector<std::string_view> absent;
  for (size_t slot = 0; slot < kSlotNames.size(); ++slot) {
    EXPECT_NE(functions[slot], nullptr);
    if (Table::instance().signature(slot) != nullptr) continue;
    const std::unique_ptr<OrtStatus> status(functions[slot]());
    if (status->code != OrtErrorCode::NotImplemented) continue;  // It refuses a provider.
    EXPECT_TRUE(status->message.starts_with(text("{} is not implemented", kSlotNames[slot])));
    absent.push_back(kSlotNames[slot]);
  }
  return absent;
}

TEST(Slots, ThatAreAbsentNameThemselvesAndAreInTheDocs) {
  constexpr size_t kLineWidth = 120;
  const std::string heading = "<!-- `make docs` writes the rest. -->\n";
  std::string list;
  for (const std::string_view name : absent_slots()) {
    const bool is_full = list.size() - (list.rfind('\n') + 1) + name.size() + 2 >= kLineWidth;
    list += text("{}{}", list.empty() ? "" : is_full ? ",\n" : ", ", name);
  }

  const char* const path = ORTOLAN_DOCS_FOLDER "/onnxruntime.md";
  std::ostringstream page;
  page << std::ifstream(path).rdbuf();
  const size_t start = page.str().find(heading);
  ASSERT_NE(start, std::string::npos);
  const std::string wanted = text("{}{}\n{}\n", page.str().substr(0, start), heading, list);
  if (std::getenv("ORTOLAN_WRITE_DOCS") != nullptr) {
    std::ofstream(path) << wanted;
  } else {
    EXPECT_TRUE(page.str() == wanted) << "run `make docs`";
  }
}

}  // namespace
}  // namespace ortolan::ort
