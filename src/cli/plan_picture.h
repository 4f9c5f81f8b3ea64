#pragma once

#include <ortolan/ortolan.h>

#include <ostream>

namespace ortolan::cli {

/// An SVG with a row for each node. Its result runs down a lane to its readers, as branches do in a history of commits.
void draw_plan(const Model& model, std::ostream& out);

/// Such as "float32[1, 16, ?, ?], int64[1]".
std::string results_of(const PlannedNode& node);

}  // namespace ortolan::cli
