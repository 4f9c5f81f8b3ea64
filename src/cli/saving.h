#pragma once

#include "request.h"

namespace ortolan::cli {

/// For each name a distinct one that is safe in a path, without an extension.
std::vector<std::string> file_stems_for(const std::vector<std::string>& names);

/// Writes each into the folder, as JSON if `format` cannot hold it. Returns their paths.
std::vector<std::string> save(const Outputs& outputs, const std::filesystem::path& folder, FileFormat format);

}  // namespace ortolan::cli
