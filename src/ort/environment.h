#pragma once

#include <optional>

#include "ort/allocators.h"
#include "ort/logger.h"

struct OrtThreadingOptions {
  int threads = 0;
  bool denormals_as_zero = false;
  bool shapes_threads = false;  // It says how workers are to be started or pinned.
};

namespace ortolan::ort {

/// What the sessions of a process have in common.
struct Environment {
  OrtLogger logger;
  std::optional<OrtThreadingOptions> global_threads;
  AllocatorPtr shared_allocator;
};

/// A copy of its present settings, which any thread may be changing.
Environment settings_of(const OrtEnv& environment);

}  // namespace ortolan::ort
