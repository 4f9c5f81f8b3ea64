#pragma once

#include "request.h"

namespace ortolan::cli {

enum class Exit { Success = 0, Failure = 1, WrongUsage = 2, ResultsDiffer = 3 };

Exit inspect(const Request& request);
Exit run(const Request& request);
Exit check(const Request& request);
Exit bench(const Request& request);

/// Becomes `command`, with Ortolan in ONNX Runtime's place. With `reports`, each session says so on its first run.
[[noreturn]] void exec(std::vector<std::string> command, bool reports);

}  // namespace ortolan::cli
