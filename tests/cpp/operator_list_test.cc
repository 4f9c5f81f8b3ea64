// The list in docs/operators.md comes from the registry. With ORTOLAN_WRITE_DOCS set, this test brings it up to date.
#include <fstream>
#include <sstream>

#include "ops/operators.h"
#include "support.h"

namespace ortolan {
namespace {

std::string operator_list() {
  constexpr size_t kLineLength = 118;
  std::map<std::string, std::vector<std::string>> domains;
  for (const auto& [name, entry] : standard_operators().entries()) {
    const size_t dot = name.rfind('.');
    domains[dot == std::string::npos ? "ai.onnx" : name.substr(0, dot)].push_back(name.substr(dot + 1));
  }
  std::string list;
  for (const auto& [domain, names] : domains) {
    list += text("\n### {} ({})\n\n", domain, names.size());
    size_t line_start = list.size();
    for (const std::string& name : names) {
      if (list.size() - line_start + name.size() > kLineLength) {
        list.back() = '\n';
        line_start = list.size();
      }
      list += name + (&name == &names.back() ? ".\n" : ", ");
    }
  }
  return list;
}

TEST(Docs, ListEveryOperator) {
  const std::string path = ORTOLAN_DOCS_FOLDER "/operators.md";
  const std::string marker = "<!-- `make docs` writes the rest of this page. -->\n";
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  const std::string page = contents.str();
  ASSERT_NE(page.find(marker), std::string::npos);

  const std::string wanted = page.substr(0, page.find(marker)) + marker + operator_list();
  if (std::getenv("ORTOLAN_WRITE_DOCS") != nullptr) {
    ASSERT_TRUE(std::ofstream(path) << wanted);
  } else {
    EXPECT_EQ(page, wanted) << "run `make docs`";
  }
}

}  // namespace
}  // namespace ortolan
