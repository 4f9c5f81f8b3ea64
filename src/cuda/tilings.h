// The shapes that tiles come in, and the choice among them and the libraries. It follows from sizes alone, and nothing
// is timed, so the results have the same bits in every process.
#pragma once

#include "cuda/tiles.h"

namespace ortolan::cuda {

struct Tiling {
  int64_t shared_bytes(int64_t steps, size_t bytes_per_residual) const;

  int rows;
  int columns;
  int warps_down;
  int stages;
  int64_t parts = 1;  // Of the depth, each for one block of a cluster.
};

/// Those that may be best for some number of rows.
std::vector<Tiling> tilings_for(const Queue& queue, const TileTask& task);

/// Absent if a library is expected to be quicker.
std::optional<Tiling> best_tiling(const Queue& queue, const TileTask& task);

}  // namespace ortolan::cuda
