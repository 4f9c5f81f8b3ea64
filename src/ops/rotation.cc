#include "ops/rotation.h"

#include "ops/elementwise.h"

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

/// The same as two programs, for a device.
void rotate_halves(Binder& binder, const View& x, const View& cosines, const View& sines, const View& out) {
  const int64_t half = out.shape.back() / 2;
  const auto part = [&](const View& view, bool is_second) {
    return &binder.slice(view, view.rank() - 1, is_second ? view.shape.back() - half : 0, half);
  };
  for (const bool is_second : {false, true}) {
    Program program{4, {}};
    const int straight = program.append({Opcode::Mul}, 0, 1);
    const int crossed = program.append({Opcode::Mul}, 2, 3);
    program.append({is_second ? Opcode::Add : Opcode::Sub}, straight, crossed);
    add_program_step(binder, program, *part(out, is_second),
                     {part(x, is_second), part(cosines, is_second), part(x, !is_second), part(sines, is_second)});
  }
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
    const View& given = binder.input(index, Layout::contiguous_rows(binder.node().rank(index)));
    Shape full = shape;
    full.back() = given.shape.back();
    return binder.broadcast(given, full);
  };
  if (binder.is_on_device())
    return rotate_halves(binder, rows_of(kX), rows_of(kCosines), rows_of(kSines), binder.dense_output());
  binder.add_step([&x = rows_of(kX), &cosines = rows_of(kCosines), &sines = rows_of(kSines),
                   &out = binder.output(0, Layout::contiguous_rows(shape.size()))](Threads threads) {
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
