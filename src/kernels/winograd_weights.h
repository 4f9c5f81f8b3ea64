// The weights of Winograd's convolution, which are four times as large once transformed, or more.
#pragma once

#include "kernels/convolution.h"

namespace ortolan {

struct WinogradMethod {
  int form;            // An index into kWinogradForms.
  bool keeps_weights;  // Transformed. Otherwise each block of tiles transforms them as it goes.
};

/// How many a filter has for each input and output, once it is transformed.
inline int value_count(const WinogradForm& form) {
  return form.vertical.filter_values * form.horizontal.filter_values;
}

class WinogradWeights {
 public:
  /// Output channels are multiplied at most this many at a time, which bounds the memory of the products.
  static constexpr int64_t kMostChunk = 64;

  /// `weights` is dense [outputs, inputs, kernel...].
  WinogradWeights(const View& weights, WinogradMethod method, Allocator allocate);

  int64_t chunk() const { return chunk_; }

  /// Whether multiply() may be given the same memory for its inputs and its products.
  bool multiplies_in_place() const { return values_ != nullptr && outputs_ <= kernels().panel_width; }

  /// For the chunk that starts at `first_output`.
  void multiply(const WinogradTiles& inputs, int64_t first_output, const WinogradTiles& products) const;

  /// Packs the strip of outputs that starts there for direct convolution.
  RightMatrix direct_strip(int64_t first_output) const;
  static int64_t strip_width() { return 2 * kernels().lanes; }

 private:
  /// Its k runs over the inputs and, within each, over the taps.
  Panels strip(int64_t first_output) const;

  /// A chunk's kept weights for one of the filter's values.
  Panels values(int64_t first_output, int value) const;

  void keep_transformed(Allocator allocate);
  void transform_and_multiply(const WinogradTiles& inputs, int64_t first_output, const WinogradTiles& products) const;

  int form_;
  Shape shape_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t taps_;
  int64_t chunk_;
  Memory strips_;
  Memory values_;
};

}  // namespace ortolan
