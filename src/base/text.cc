// fmt is compiled into this one file, so that the library has no fmt to find at run time.
#define FMT_HEADER_ONLY
#include "base/text.h"

#include <fmt/format.h>

namespace ortolan {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace ortolan
