#include "kernels/attention.h"

#include <numeric>

#include "base/integers.h"

namespace ortolan {
namespace {

Operand matrix_of(const View& view, const Shape& stack, int64_t head) {
  const size_t rank = stack.size();
  return {view.as<float>() + offset_of(head, stack, view.strides, rank - 2), view.strides[rank - 2],
          view.strides[rank - 1]};
}

/// For decoding, where packing the keys and values would take longer than using them.
void attend_row_by_row(Threads threads, const AttentionViews& views, const AttentionSetting& setting) {
  const Shape& shape = views.out.shape;
  const int64_t rows = shape[shape.size() - 2];
  const int64_t width = shape.back();
  const int64_t depth = views.queries.shape.back();
  const int64_t length = views.keys.shape.back();
  const double cycles = static_cast<double>(length * (depth + width)) / 4;  // Bound by reading them from L2 or beyond.
  threads.for_ranges(element_count(shape) / width, cycles, [&](int64_t first, int64_t last) {
    const Scratch<float> weights(length);
    const Block scores{weights.data(), 0, 1, length};
    for (int64_t index = first; index < last; ++index) {
      const auto matrix = [&](const View& view) { return matrix_of(view, shape, index / rows); };
      const auto row = [&](const View& view) { return at(matrix(view), index % rows, 0); };
      const Operand keys = matrix(views.keys);
      kernels().dot_rows(row(views.queries).data, {keys.data, keys.column_stride, 1}, length, depth, scores.data);
      const Operand mask = views.mask != nullptr ? row(*views.mask) : Operand{};
      kernels().softmax({operand_of(scores), setting.scale, mask, setting.zeroes_nan_rows, nullptr, scores});
      kernels().mix_rows(scores.data, matrix(views.values), length, width, const_cast<float*>(row(views.out).data));
    }
  });
}

/// Keys and values are packed in every run, which only many rows repay. Pairing would also let a huge value that is
/// masked blur the others.
Accuracy affordable_accuracy(const AttentionViews& views, int64_t rows, Accuracy allowed) {
  const int64_t fewest_rows = allowed == Accuracy::BFloat16 ? 32 : 400;
  return rows < fewest_rows || (allowed == Accuracy::Float32 && views.mask != nullptr) ? Accuracy::Direct : allowed;
}

/// A matrix packed into the thread's working memory.
class ScratchMatrix {
 public:
  ScratchMatrix(Accuracy accuracy, const Operand& matrix, int64_t depth, int64_t columns)
      : packed_(accuracy, matrix, depth, columns,
                [this](size_t bytes) { return Memory(Memory(), memory_.emplace(bytes).data()); }) {}

  void multiply(const float* a, int64_t a_stride, int64_t depth, const Block& out) const {
    packed_.multiply_block(LeftRows::plain(a, a_stride, depth), Destination(out), {0, out.rows, 0, out.columns});
  }

 private:
  std::optional<Scratch<std::byte>> memory_;
  RightMatrix packed_;
};

}  // namespace

void attend(Threads threads, const AttentionViews& views, const AttentionSetting& setting) {
  const size_t rank = views.out.rank();
  const int64_t heads = element_count(views.out.shape, 0, rank - 2);
  const int64_t rows = views.out.shape[rank - 2];
  const int64_t width = views.out.shape.back();
  const int64_t depth = views.queries.shape.back();
  const int64_t length = views.keys.shape.back();
  if (heads * rows * width == 0) return;
  constexpr int64_t kFewRows = 3;
  if (rows <= kFewRows && length > 0 && views.keys.strides[rank - 2] == 1 && views.values.strides.back() == 1)
    return attend_row_by_row(threads, views, setting);

  // An exponential costs about as much as 16 multiply-adds, and packing as much as 8 rows.
  const double scores = static_cast<double>(heads) * static_cast<double>(rows + 8) * static_cast<double>(length);
  threads = threads.for_cycles(cycles_of_products(scores * static_cast<double>(depth + width + 16)));

  // Each task packs its head's keys and values, so heads are cut only as far as the threads need.
  constexpr int64_t kTasksPerThread = 4;
  constexpr int64_t kFewestRows = 8 * kTileRows;
  const int64_t wanted_parts = threads.size() == 1 ? 1 : ceil_div(threads.size() * kTasksPerThread, heads);
  const int64_t parts = std::min(wanted_parts, ceil_div(rows, kFewestRows));
  const Accuracy accuracy = affordable_accuracy(views, rows, setting.accuracy);
  const int64_t tile_rows = accuracy == Accuracy::Direct ? kTileRows : std::lcm(kTileRows, kStagedRows);
  constexpr int64_t kScoreFloats = 32 << 10;
  const int64_t score_stride = round_up(length, 32) + 16;  // An odd number of cache lines, so rows do not collide.
  const int64_t block_rows =
      round_up(std::clamp(kScoreFloats / score_stride / kTileRows, int64_t{4}, int64_t{8}) * kTileRows, tile_rows);

  threads.for_each(heads * parts, [&](int64_t task) {
    const auto matrix = [&](const View& view) { return matrix_of(view, views.out.shape, task / parts); };
    const ScratchMatrix keys(accuracy, matrix(views.keys), depth, length);
    // A few weights dominate most rows of a softmax, which does not suit pairing.
    const ScratchMatrix values(accuracy == Accuracy::Float32 ? Accuracy::Direct : accuracy, matrix(views.values),
                               length, width);

    const Scratch<float> weights(block_rows * score_stride);
    const Scratch<float> factors(block_rows);
    const auto [first, last] = share(task % parts, parts, rows, tile_rows);
    for (int64_t row = first; row < last; row += block_rows) {
      const int64_t count = std::min(block_rows, last - row);
      const Operand queries = at(matrix(views.queries), row, 0);
      const Block block{weights.data(), score_stride, count, length};
      if (length > 0) {
        const Operand mask = views.mask != nullptr ? at(matrix(*views.mask), row, 0) : Operand{};
        keys.multiply(queries.data, queries.row_stride, depth, block);
        kernels().softmax({operand_of(block), setting.scale, mask, setting.zeroes_nan_rows, factors.data(), block});
      }

      const Operand corner = at(matrix(views.out), row, 0);
      const Block out{const_cast<float*>(corner.data), corner.row_stride, count, width};
      values.multiply(block.data, score_stride, length, out);
      if (length > 0) kernels().elementwise({Opcode::Mul}, operand_of(out), {factors.data(), 1, 0}, out);
    }
  });
}

}  // namespace ortolan
