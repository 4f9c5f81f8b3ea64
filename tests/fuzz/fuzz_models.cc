// For libFuzzer: loading and then running.
#include <algorithm>

#include "fuzzing.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  ortolan::fuzzing::load_and_run({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, uint32_t seed) {
  const std::string model = ortolan::fuzzing::mutated({data, size}, seed);
  if (seed % 8 == 0 || model.empty() || model.size() > most) return LLVMFuzzerMutate(data, size, most);
  return std::ranges::copy(model, data).out - data;
}
