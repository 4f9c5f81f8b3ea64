#pragma once

#include <ortolan/ortolan.h>

#include "report.h"

namespace ortolan::cli {

/// The names of classes, by index.
using Labels = std::vector<std::string>;

/// One from each line. An empty path gives none.
Labels read_labels(const std::string& path);

/// A few values whole; or their range, with the top classes if they look like scores.
Json summarise(const NamedTensor& output, const Labels& labels);

void print_summary(const Json& summary);

/// For a table.
std::string in_one_line(const Json& summary);

}  // namespace ortolan::cli
