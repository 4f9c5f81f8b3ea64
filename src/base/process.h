// The running process and the libraries in it.
#pragma once

#include <string>

namespace ortolan {

int process_id();
int thread_id();

/// A steady clock that takes only a few nanoseconds to read, and moves in ticks of a few milliseconds.
double coarse_seconds();
double coarse_tick();

/// Throws with the loader's reason if it cannot.
void* open_library(const std::string& path);

/// In `library`, or anywhere in the process if that is null. Throws if there is none.
void* find_symbol(void* library, const std::string& name);

}  // namespace ortolan
