#include "ops/rotation.h"

namespace ortolan {
namespace {

enum : size_t { kX, kCosines, kSines };

Dims with_width(Dims shape, const Dim& width) {
  shape.back() = width;
  return shape;
}

/// The second half's angles start at `second` in the tables.
void rotate_row(const float* x, const float* cosines, const float* sines, int64_t half, int64_t second,
                float* __restrict out) {
  for (int64_t i = 0; i < half; ++i) out[i] = x[i] * cosines[i] - x[half + i] * sines[i];
  for (int64_t i = 0; i < half; ++i) out[half + i] = x[half + i] * cosines[second + i] + x[i] * sines[second + i];
}

}  // namespace

void Rotation::infer_shapes(Inference& node) const {
  Dims shape = node.shape(kX);
  for (const size_t table : {kCosines, kSines}) shape = broadcast_shapes(shape, with_width(node.shape(table), 1));
  node.set_shape(std::move(shape));
}

void Rotation::bind(Binder& binder) const {
  const Shape shape = binder.output_shape();
  const auto rows_of = [&](size_t index) -> const View& {
    const View& given = binder.input(index, {row_major_order(binder.node().rank(index)), Layout::Packing::Innermost});
    Shape full = shape;
    full.back() = given.shape.back();
    return binder.broadcast(given, full);
  };
  binder.add_step(
      [&x = rows_of(kX), &cosines = rows_of(kCosines), &sines = rows_of(kSines),
       &out = binder.output(0, {row_major_order(shape.size()), Layout::Packing::Innermost})](Threads threads) {
        const int64_t width = out.shape.back();
        threads.for_ranges(
            element_count(out.shape) / width, static_cast<double>(2 * width), [&](int64_t first, int64_t last) {
              for (int64_t index = first; index < last; ++index) {
                const auto row = [&](const View& view) {
                  return view.as<float>() + offset_of(index, out.shape, view.strides, out.rank() - 1);
                };
                rotate_row(row(x), row(cosines), row(sines), width / 2, cosines.shape.back() - width / 2, row(out));
              }
            });
      });
}

}  // namespace ortolan
