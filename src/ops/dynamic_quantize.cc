#include <cmath>

#include "base/integers.h"
#include "base/scalars.h"
#include "graph/binder.h"
#include "kernels/integer_kernels.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

constexpr int64_t kPieceLength = 2048;

/// Calls `task(piece, first, count)` on pieces of `total` elements. Each thread gets the same ones every time.
void for_each_piece(Threads threads, int64_t total, FunctionRef<void(int64_t, int64_t, int64_t)> task) {
  threads.for_ranges(ceil_div(total, kPieceLength), kPieceLength, [&](int64_t first, int64_t last) {
    for (int64_t piece = first; piece < last; ++piece)
      task(piece, piece * kPieceLength, std::min(kPieceLength, total - piece * kPieceLength));
  });
}

struct Extremes {
  float low = 0;
  float high = 0;
};

/// Of the elements and 0.
Extremes extremes_of(Threads threads, const float* x, int64_t total) {
  const int64_t pieces = ceil_div(total, kPieceLength);
  const Scratch<Extremes> of_piece(pieces);
  for_each_piece(threads, total, [&](int64_t piece, int64_t first, int64_t count) {
    integer_kernels().find_extremes(x + first, count, of_piece.data()[piece].low, of_piece.data()[piece].high);
  });
  Extremes all;
  for (const auto& [low, high] : std::span(of_piece.data(), pieces))
    all = {kMinimum(all.low, low), kMaximum(all.high, high)};
  return all;
}

class DynamicQuantizeLinear final : public Operator {
 public:
  void infer_types(Inference& node) const override {
    node.require_type(0, TypeList<float>::contains);
    node.set_type(DataType::UInt8, kLevels);
    node.set_type(DataType::Float32, kScale);
    node.set_type(DataType::UInt8, kZeroPoint);
  }

  void infer_shapes(Inference& node) const override {
    node.set_shape(node.shape(0), kLevels);
    node.set_shape({}, kScale);
    node.set_shape({}, kZeroPoint);
  }

  void bind(Binder& binder) const override {
    const Layout as_given{memory_order(binder.input(0)), Layout::Packing::Dense};
    const View& x = binder.input(0, as_given);
    binder.add_step([&x, &levels = binder.output(kLevels, as_given), &scale_out = binder.dense_output(kScale),
                     &zero_point_out = binder.dense_output(kZeroPoint)](Threads threads) {
      const int64_t total = element_count(x.shape);
      const auto [low, high] = extremes_of(threads, x.as<float>(), total);
      const float scale = high == low ? 1 : (high - low) / UINT8_MAX;
      // Of a NaN and a number, fmin and fmax give the number.
      const float zero_point = std::rint(std::fmin(std::fmax(-low / scale, 0.0f), float{UINT8_MAX}));
      *scale_out.as<float>() = scale;
      *zero_point_out.as<uint8_t>() = static_cast<uint8_t>(zero_point);

      const LevelRange range{-zero_point, UINT8_MAX - zero_point, static_cast<int32_t>(zero_point)};
      for_each_piece(threads, total, [&](int64_t, int64_t first, int64_t count) {
        integer_kernels().quantize(x.as<float>() + first, count, scale, range, levels.as<uint8_t>() + first);
      });
    });
  }

 private:
  enum : size_t { kLevels, kScale, kZeroPoint };
};

}  // namespace

void add_dynamic_quantization(Registry& registry) {
  registry.add<DynamicQuantizeLinear>("DynamicQuantizeLinear", 1, 3).has_float32_outputs(1, 2);
}

}  // namespace ortolan
