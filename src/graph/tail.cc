#include "graph/tail.h"

namespace ortolan {

void Tail::then(const Program& next, const Views& next_operands) {
  Program joined{program.input_count + static_cast<int>(next_operands.size()), {}};
  std::vector<int> arguments;
  for (int input = 0; input < program.input_count; ++input) arguments.push_back(input);
  arguments = {program.code.empty() ? 0 : joined.call(program, arguments)};
  for (const View* operand : next_operands) {
    operands.push_back(operand);
    arguments.push_back(static_cast<int>(operands.size()));
  }
  joined.call(next, arguments);
  program = std::move(joined);
}

}  // namespace ortolan
