#include "kernels/winograd_weights.h"

namespace ortolan {
namespace {

WinogradTiles some_channels(WinogradTiles tiles, int64_t first, int64_t most) {
  tiles.data += first / kernels().lanes * tiles.vector_stride;
  tiles.channels = std::min(most, tiles.channels - first);
  return tiles;
}

}  // namespace

WinogradWeights::WinogradWeights(const View& weights, WinogradMethod method, Allocator allocate)
    : form_(method.form),
      shape_(weights.shape),
      inputs_(shape_[1]),
      outputs_(shape_[0]),
      taps_(element_count(shape_, 2)),
      chunk_(strip_width()),
      strips_(allocate(Panels::size(inputs_ * taps_, outputs_) * sizeof(float))) {
  for (int64_t first = 0; first < outputs_; first += strip_width())
    strip(first).pack({weights.as<float>() + first * inputs_ * taps_, 1, inputs_ * taps_});
  if (method.keeps_weights) keep_transformed(allocate);
}

Panels WinogradWeights::strip(int64_t first_output) const {
  return {reinterpret_cast<float*>(strips_.get()) + first_output * inputs_ * taps_, inputs_ * taps_,
          std::min(strip_width(), outputs_ - first_output)};
}

Panels WinogradWeights::values(int64_t first_output, int value) const {
  const int64_t columns = std::min(chunk_, outputs_ - first_output);
  float* chunk = reinterpret_cast<float*>(values_.get()) + value_count(kWinogradForms[form_]) * first_output * inputs_;
  return {chunk + value * inputs_ * round_up(columns, kernels().lanes), inputs_, columns};
}

void WinogradWeights::keep_transformed(Allocator allocate) {
  const Kernels& simd = kernels();
  const auto& [vertical, horizontal] = kWinogradForms[form_];
  chunk_ = even_piece(outputs_, kMostChunk, strip_width());
  values_ = allocate(value_count(kWinogradForms[form_]) * Panels::size(inputs_, outputs_) * sizeof(float));
  for (int64_t output = 0; output < outputs_; output += strip_width()) {
    const Panels taps = strip(output);
    const int64_t column = output % chunk_;
    const int64_t panel = column / simd.panel_width * simd.panel_width;
    for (int row = 0; row < vertical.filter_values; ++row) {
      const Panels first = values(output - column, row * horizontal.filter_values);
      const Block out{first.at(0, panel) + column - panel, first.row_stride(panel), inputs_, taps.row_stride(0)};
      simd.winograd_filter({form_, row, taps.data, out, inputs_ * round_up(first.columns, simd.lanes)});
    }
  }
}

void WinogradWeights::multiply(const WinogradTiles& inputs, int64_t first_output, const WinogradTiles& products) const {
  if (values_ == nullptr) return transform_and_multiply(inputs, first_output, products);
  const int rows = kWinogradForms[form_].vertical.filter_values;
  const Panels first = values(first_output, 0);
  const int64_t floats = values(first_output, value_count(kWinogradForms[form_])).data - first.data;
  kernels().winograd_multiply({inputs, 0, rows, first.data, products, false, first.at(inputs_, 0), floats});
}

/// A row of values for a few inputs stays in L1 between being made and being used.
void WinogradWeights::transform_and_multiply(const WinogradTiles& inputs, int64_t first_output,
                                             const WinogradTiles& products) const {
  constexpr int64_t kSliceDepth = 32;
  const Kernels& simd = kernels();
  const auto& [vertical, horizontal] = kWinogradForms[form_];
  const Panels taps = strip(first_output);
  const int64_t width = taps.row_stride(0);
  const Scratch<float> values(horizontal.filter_values * kSliceDepth * width);
  for (int64_t input = 0; input < inputs_; input += kSliceDepth) {
    const WinogradTiles slice = some_channels(inputs, input, kSliceDepth);
    const int64_t ahead = slice.channels * taps_ * width / vertical.filter_values;
    const Block first_value{values.data(), width, slice.channels, width};
    for (int row = 0; row < vertical.filter_values; ++row) {
      simd.winograd_filter({form_, row, taps.at(input * taps_, 0), first_value, slice.channels * width});
      simd.winograd_multiply({slice, row, row + 1, values.data(), products, input > 0,
                              taps.at((input + slice.channels) * taps_, 0) + row * ahead, ahead});
    }
  }
}

RightMatrix WinogradWeights::direct_strip(int64_t first_output) const {
  const Panels taps = strip(first_output);
  Shape shape = shape_;
  shape[0] = taps.row_stride(0);
  const View weights{reinterpret_cast<std::byte*>(taps.data), DataType::Float32, shape,
                     dense_strides(shape, order_with_innermost(shape.size(), 0))};
  const auto source = [&](Interval outputs, float* panel) { Filter::pack_channels(weights, outputs, panel); };
  return {Accuracy::Direct, taps.depth, taps.columns, source, kOnHeap};
}

}  // namespace ortolan
