// GroupQueryAttention's cache. As compositions, these would be dozens of nodes to bind in each layer for every token.
#pragma once

#include "ops/compose.h"

namespace ortolan {

/// Where new tokens go. Each sequence has a past of its own length, except in the first prompt, which is padded at its
/// end.
struct CachePlaces {
  Expr starts;     // [batch]
  Expr positions;  // [batch, length]
  Expr bias;       // [batch, 1, length, total]: 0 for the entries that a token may see, else the lowest float32.
};

/// `last_positions` is seqlens_k, and `length` and `total` are lists of one size.
CachePlaces cache_places(const Expr& last_positions, const Expr& length, const Expr& total);

/// A cache of keys or values, [batch, heads, length, width], with room for at least `total` entries: each sequence's
/// past, `now` from its entry in `starts` on, and then zeros. `past` may be omitted. If the caller gives its memory for
/// the result too, what lies beyond `total` is left as it is.
Expr extended_cache(const Expr& past, const Expr& now, const Expr& starts, const Expr& total);

}  // namespace ortolan
