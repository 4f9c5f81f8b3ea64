#pragma once

#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {

/// Calls `use.operator()<Form>()`.
template <class Use>
HWY_INLINE void with_form(int form, const Use& use) {
  with_constant<kWinogradFormCount>(form + 1,
                                    [&]<int Count>() { use.template operator()<kWinogradForms[Count - 1]>(); });
}

}  // namespace ortolan::ORTOLAN_TARGET
