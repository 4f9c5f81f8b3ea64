#pragma once

#include "graph/binder.h"

namespace ortolan {

/// `view` itself if it has that type, else a converted temporary.
const View& cast(Binder& binder, const View& view, DataType type);

}  // namespace ortolan
