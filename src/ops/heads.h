// The parts from which every kind of attention operator is composed. They spell it as a raw export would, so the
// rewrite that finds attention in those serves these too.
#pragma once

#include <cmath>

#include "ops/compose.h"

namespace ortolan {

/// From [batch, length, heads x width] to [batch, heads, length, width], and back.
Expr split_heads(const Expr& x, const Size& heads);
Expr merge_heads(const Expr& x);

/// `past` followed by `now`, along the length; `past` may be omitted.
Expr after_past(const Expr& past, const Expr& now);

/// 0 where `is_allowed`, and `penalty` elsewhere.
Expr bias_of(const Expr& is_allowed, DataType type, double penalty = -HUGE_VAL);

/// Whether each query, which is at `positions` along an axis before the last, may see each of `key_count` keys.
Expr is_not_ahead(const Expr& positions, const Expr& key_count);

/// Turns the first pairs of each row by the angles whose cosines and sines are given, and broadcast to it.
Expr rotate(const Expr& x, const Expr& cosines, const Expr& sines, bool is_interleaved);

struct AttentionRecipe {
  using Hook = std::function<Expr(const Expr&)>;

  void add_bias(const Expr& more) { bias = bias ? plus(bias, more) : more; }

  Expr queries;  // These three are [batch, heads, length, width]; several query heads may share a key head.
  Expr keys;
  Expr values;
  Expr bias;
  float scale = 0;  // 0 for one over the root of the width.
  float softcap = 0;
  Hook softmax;  // Takes the place of the usual one.
};

struct AttentionResult {
  Expr output;
  std::array<Expr, 4> stages;  // The scores: as multiplied, capped, with the bias, and after the softmax.
};

AttentionResult attend(const AttentionRecipe& recipe);

}  // namespace ortolan
