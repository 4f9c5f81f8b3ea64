#pragma once

#include "base/convert.h"

namespace ortolan {

/// convert_elements, with vector instructions where the processor has them.
void convert_quickly(DataType from_type, const std::byte* from, DataType to_type, std::byte* to, int64_t count,
                     Rounding rounding = {});

}  // namespace ortolan
