#include "kernels/loops.h"

#include "base/integers.h"

namespace ortolan {

Loops::Loops(Views arrays) : arrays_(std::move(arrays)) {
  const View& lead = *arrays_[0];
  SmallVector<Strides, 4> given;
  for (const View* array : arrays_) given.push_back(broadcast_strides(*array, lead.shape));
  MergedAxes merged = merge_axes(lead.shape, given, memory_order(lead));
  shape_ = std::move(merged.shape);
  strides_ = std::move(merged.strides);
  while (shape_.size() < 2) {
    for (Strides& strides : strides_) strides.insert(0, shape_.empty() ? 1 : 0);
    shape_.insert(0, 1);
  }
  choose_patch();
}

void Loops::choose_patch() {
  constexpr int64_t kPatchElements = 8192;
  constexpr int64_t kTransposedColumns = 64;  // Few enough source lines to stay in L1 until they are used up.
  const size_t rows = shape_.size() - 2;
  const size_t columns = rows + 1;

  // If an array runs across the columns, its own contiguous axis becomes the rows, making each patch a transpose.
  bool transposes = false;
  for (size_t i = 1; i < strides_.size() && !transposes; ++i) {
    const Strides& own = strides_[i];
    const auto contiguous = static_cast<size_t>(std::ranges::find(own, 1) - own.begin());
    transposes = std::abs(own[columns]) > 1 && contiguous <= rows;
    if (!transposes) continue;
    std::swap(shape_[contiguous], shape_[rows]);
    for (Strides& strides : strides_) std::swap(strides[contiguous], strides[rows]);
  }
  const int64_t widest =
      transposes ? std::max(kTransposedColumns, kPatchElements / std::max<int64_t>(shape_[rows], 1)) : kPatchElements;
  patch_columns_ = std::max<int64_t>(1, std::min(shape_[columns], even_piece(shape_[columns], widest, 16)));
  patch_rows_ = even_piece(shape_[rows], kPatchElements / patch_columns_, transposes ? 16 : 1);
}

void Loops::for_each_patch(Threads threads, double cycles_per_element, FunctionRef<void(const Patch&)> body) const {
  const size_t rows = shape_.size() - 2;
  const size_t columns = rows + 1;
  const int64_t across = ceil_div(shape_[columns], patch_columns_);
  const int64_t down = ceil_div(shape_[rows], patch_rows_);
  const int64_t patches = element_count(shape_, 0, rows) * down * across;
  const double cycles = cycles_per_element * static_cast<double>(std::min(patch_rows_, shape_[rows]) * patch_columns_);

  threads.for_ranges(patches, cycles, [&](int64_t first, int64_t last) {
    Patch patch{0, 0, SmallVector<Lane>(arrays_.size())};
    for (int64_t index = first; index < last; ++index) {
      const int64_t column = index % across * patch_columns_;
      const int64_t row = index / across % down * patch_rows_;
      patch.rows = std::min(patch_rows_, shape_[rows] - row);
      patch.columns = std::min(patch_columns_, shape_[columns] - column);
      for (size_t i = 0; i < arrays_.size(); ++i) {
        const Strides& strides = strides_[i];
        const int64_t offset =
            offset_of(index / across / down, shape_, strides, rows) + row * strides[rows] + column * strides[columns];
        const auto width = static_cast<int64_t>(size_of(arrays_[i]->type));
        patch.arrays[i] = {arrays_[i]->data + offset * width, strides[rows], strides[columns]};
      }
      body(patch);
    }
  });
}

}  // namespace ortolan
