// `ortolan_mutants COUNT MODEL...` tries each model and that many mutants of it, the same ones every time. It needs no
// libFuzzer. Before each try it prints which it is, so the last line names one that crashes.
#include <fstream>
#include <iostream>
#include <span>
#include <sstream>

#include "fuzzing.h"

int main(int count, char** arguments) {
  using namespace ortolan::fuzzing;
  if (count < 3) return 2;
  const auto mutants = static_cast<uint32_t>(std::strtoul(arguments[1], nullptr, 10));
  uint32_t seed = 0;
  int finished = 0;
  for (const char* path : std::span(arguments + 2, arguments + count)) {
    std::ostringstream model;
    model << std::ifstream(path, std::ios::binary).rdbuf();
    for (uint32_t index = 0; index <= mutants; ++index) {
      std::cout << path << ", mutant " << index << '\n' << std::flush;
      finished += load_and_run(index == 0 ? model.str() : mutated(model.str(), ++seed)) ? 1 : 0;
    }
  }
  std::cout << finished << " gave results\n";
}
