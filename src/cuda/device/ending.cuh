#pragma once

#include <numbers.cuh>

/// The host writes this from its table of formulas.
template <int Width>
void activate(Pack<float, Width>& floats, int opcode, float alpha, float beta);

template <class T, int Width>
Pack<T, Width> ended(Pack<float, Width> sums, Pack<T, Width> bias, Pack<T, Width> residual, const Ending& ending) {
  for (float& sum : sums.elements) sum *= ending.factor;
  sums += bias;
  if (ending.adds_residual_first) sums += residual;
  activate(sums, ending.activation, ending.alpha, ending.beta);
  if (ending.adds_residual_last) sums += residual;
  return sums.template as<T>();
}
