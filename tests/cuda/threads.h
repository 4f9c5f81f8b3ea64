// A kernel's threads as coroutines, a cluster at a time. Each runs until it has to wait for others.
#pragma once

#include "device/scheduler.h"

namespace emulator {

struct Grid {
  unsigned blocks;
  unsigned threads_per_block;
  unsigned blocks_per_cluster;
  unsigned shared_bytes;
};

void run_grid(const Grid& grid, const Kernel& kernel, const void* arguments);

}  // namespace emulator
