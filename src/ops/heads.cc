#include "ops/heads.h"

#include "ops/rotation.h"

namespace ortolan {

Expr split_heads(const Expr& x, const Size& heads) {
  return transpose(reshape(x, {shape_of(x, 0, 2), heads, size_along(x, 2) / heads.argument()}), {0, 2, 1, 3});
}

Expr merge_heads(const Expr& x) {
  const Expr by_position = transpose(x, {0, 2, 1, 3});
  return reshape(by_position, {shape_of(by_position, 0, 2), size_along(x, 1) * size_along(x, 3)});
}

Expr after_past(const Expr& past, const Expr& now) {
  return past ? concat({past, now}, 2) : now;
}

Expr bias_of(const Expr& is_allowed, DataType type, double penalty) {
  return where(is_allowed, 0, number(is_allowed.builder(), type, penalty));
}

Expr is_not_ahead(const Expr& positions, const Expr& key_count) {
  return op("LessOrEqual", {iota(key_count), positions});
}

Expr rotate(const Expr& x, const Expr& cosines, const Expr& sines, bool is_interleaved) {
  const auto turns_whole_rows = [&](const Expr& table) {
    return table.type() == DataType::Float32 && table.dim(-1).is_number() && table.dim(-1) * 2 == x.dim(-1);
  };
  if (!is_interleaved && x.type() == DataType::Float32 && turns_whole_rows(cosines) && turns_whole_rows(sines))
    return x.builder().add(std::make_shared<Rotation>(), {x, cosines, sines})[0];

  const Expr half = size_along(cosines, -1);
  const Expr first = is_interleaved ? slice(x, -1, 0, half * 2, 2) : slice(x, -1, 0, half);
  const Expr second = is_interleaved ? slice(x, -1, 1, half * 2, 2) : slice(x, -1, half, half * 2);
  const Expr real = first * cosines - second * sines;
  const Expr imaginary = first * sines + second * cosines;
  const Expr rest = slice(x, -1, half * 2, kToTheEnd);
  if (!is_interleaved) return concat({real, imaginary, rest}, -1);
  return concat(
      {reshape(concat({unsqueeze(real, {-1}), unsqueeze(imaginary, {-1})}, -1), {shape_of(x, 0, -1), half * 2}), rest},
      -1);
}

AttentionResult attend(const AttentionRecipe& recipe) {
  // The query heads that share a key head get an axis of their own, along which the keys are broadcast, not copied.
  const bool is_grouped = recipe.queries.dim(1) != recipe.keys.dim(1);
  const auto grouped = [&](const Expr& x) {
    if (!is_grouped) return x;
    const Expr full = op("Expand", {x, Ints{1, 1, 1, 1}});
    const Expr key_heads = op("Min", {size_along(full, 1), size_along(recipe.keys, 1)});
    return reshape(full, {size_along(full, 0), key_heads, size_along(full, 1) / key_heads, shape_of(full, 2)});
  };
  const auto shared = [&](const Expr& x) { return is_grouped ? unsqueeze(x, {2}) : x; };
  const auto ungrouped = [&](const Expr& x) {
    return is_grouped ? reshape(x, {size_along(x, 0), size_along(recipe.queries, 1), shape_of(x, 3)}) : x;
  };

  Expr queries = recipe.queries;
  double scale = recipe.scale;
  if (scale == 0 && queries.dim(-1).is_number()) scale = 1 / std::sqrt(queries.fixed_size(-1));
  if (scale == 0) queries = queries / op("Sqrt", {cast(size_along(queries, -1), queries.type())});

  const Expr products =
      op("MatMul", {grouped(queries), shared(transpose(recipe.keys, {0, 1, 3, 2}))}) * (scale == 0 ? 1 : scale);
  const Expr capped = recipe.softcap > 0 ? op("Tanh", {products / recipe.softcap}) * recipe.softcap : products;
  const Expr biased = recipe.bias ? capped + grouped(recipe.bias) : capped;
  const Expr weights = recipe.softmax ? grouped(recipe.softmax(ungrouped(biased))) : op("Softmax", {biased});
  return {ungrouped(op("MatMul", {weights, shared(recipe.values)})),
          {ungrouped(products), ungrouped(capped), ungrouped(biased), ungrouped(weights)}};
}

}  // namespace ortolan
