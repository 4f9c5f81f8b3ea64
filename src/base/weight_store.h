// Models with the same weights hold one copy of them, whatever files or buffers they came from.
#pragma once

#include <ortolan/tensor.h>

#include <string_view>

#include "base/function_ref.h"

namespace ortolan {

/// What `make()` gives, unless that is alive in the process already. It must depend only on `weights` and `form`.
std::shared_ptr<const void> shared_form(const Tensor& weights, std::string_view form,
                                        FunctionRef<std::shared_ptr<const void>()> make);

/// An equal tensor that is alive already, or else this one, which nobody may write to from now on.
Tensor shared_copy(const Tensor& weights);

}  // namespace ortolan
