#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

namespace ortolan::cli {

std::string read_file(const std::filesystem::path& path);

/// The file appears whole or not at all, even after Ctrl-C.
void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

/// What a folder holds but for hidden files, with "2.png" before "10.png".
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

}  // namespace ortolan::cli
