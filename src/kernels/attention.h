// softmax(Q K^T * scale + mask) V, for a few rows of Q at a time, so that the scores never leave the cache.
#pragma once

#include "base/view.h"
#include "kernels/right_matrix.h"

namespace ortolan {

/// All views have the same leading axes, along which they may be broadcast, and then the two named here.
struct AttentionViews {
  const View& queries;  // [rows, depth], with contiguous rows
  const View& keys;     // [depth, length]
  const View& values;   // [length, width]
  const View* mask;     // [rows, length], with column stride 0 or 1; optional
  const View& out;      // [rows, width], with contiguous rows
};

struct AttentionSetting {
  float scale;
  bool zeroes_nan_rows;  // A row whose softmax is NaN, as when all of it is masked by -infinity, gets weights of 0.
  Accuracy accuracy = Accuracy::Direct;
};

void attend(Threads threads, const AttentionViews& views, const AttentionSetting& setting);

}  // namespace ortolan
