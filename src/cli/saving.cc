#include "saving.h"

#include <set>

#include "files.h"
#include "formats/csv.h"
#include "formats/failure.h"
#include "formats/json.h"
#include "formats/npy.h"
#include "report.h"

namespace ortolan::cli {
namespace {

std::string save_one(const NamedTensor& output, std::string path, FileFormat format) {
  if (format == FileFormat::Npy && fits_npy(output.tensor)) {
    write_file(path += ".npy", [&](std::ostream& out) { write_npy(output.tensor, out); });
  } else if (format == FileFormat::Csv && fits_csv(output.tensor)) {
    write_file(path += ".csv", [&](std::ostream& out) { write_csv(output, out); });
  } else {
    write_file(path += ".json", [&](std::ostream& out) { out << to_text(json_of(output.tensor)) << '\n'; });
  }
  return path;
}

}  // namespace

std::vector<std::string> file_stems_for(const std::vector<std::string>& names) {
  constexpr size_t kLongest = 200;
  const auto is_unsafe = [](unsigned char character) { return std::isalnum(character) == 0 && character != '-'; };
  std::set<std::string> taken;
  std::vector<std::string> stems;
  for (const std::string& name : names) {
    std::string safe = name.substr(0, kLongest);
    std::ranges::replace_if(safe, is_unsafe, '_');
    std::string& stem = stems.emplace_back(safe);
    while (stem.empty() || !taken.insert(stem).second) stem += fmt::format("_{}", stems.size());
  }
  return stems;
}

std::vector<std::string> save(const Outputs& outputs, const std::filesystem::path& folder, FileFormat format) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("cannot make the folder '{}': {}", folder.string(), error.message());
  std::vector<std::string> names;
  for (const NamedTensor& output : outputs) names.push_back(output.name);
  const std::vector<std::string> stems = file_stems_for(names);
  std::vector<std::string> paths;
  for (const NamedTensor& output : outputs) paths.push_back(save_one(output, folder / stems[paths.size()], format));
  return paths;
}

}  // namespace ortolan::cli
