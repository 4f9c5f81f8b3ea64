// Elementwise functions of any type. Each is one plain loop over dense arrays: strides and broadcasts are dealt with
// here, once, which keeps the hundreds of instantiations small.
#pragma once

#include "kernels/loops.h"

namespace ortolan {

/// An operator's attributes, for the functions that take them after their operands.
struct Coefficients {
  double alpha = 0;
  double beta = 0;
};

/// `arrays` holds the output, then the inputs.
using MapKernel = void (*)(std::byte* const* arrays, int64_t count, Coefficients coefficients);

/// Compilers vectorise loops over bytes, but not over bools.
template <class T>
using Stored = std::conditional_t<std::same_as<T, bool>, uint8_t, T>;

template <class Function, class Out, class... In>
void map_kernel(std::byte* const* arrays, int64_t count, Coefficients coefficients) {
  const auto loop = [&](Stored<Out>* out, const Stored<In>*... in) {
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (std::invocable<Function, In...>) {
        out[i] = static_cast<Out>(Function()(in[i]...));
      } else {
        out[i] = static_cast<Out>(Function()(in[i]..., coefficients));
      }
    }
  };
  [&]<size_t... Index>(std::index_sequence<Index...>) {
    loop(reinterpret_cast<Stored<Out>*>(arrays[0]), reinterpret_cast<const Stored<In>*>(arrays[Index + 1])...);
  }(std::index_sequence_for<In...>());
}

/// `loops` holds the output, then the inputs. Strings must be dense already.
void map(Threads threads, const Loops& loops, FunctionRef<void(std::byte* const* arrays, int64_t count)> kernel);

}  // namespace ortolan
